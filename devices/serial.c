/* A byte is sent the moment that it is written, so the transmitter is always empty. */
#include "devices/serial.h"

#include <linux/serial_reg.h>

enum {
    INTERRUPT_ENABLE_BITS = UART_IER_RDI | UART_IER_THRI | UART_IER_RLSI | UART_IER_MSI,
    MODEM_CONTROL_BITS =
        UART_MCR_DTR | UART_MCR_RTS | UART_MCR_OUT1 | UART_MCR_OUT2 | UART_MCR_LOOP,
    IIR_FIFO_ENABLED = 0xc0,
    DIVISOR_FOR_115200_BAUD = 1,
};

void serial_init(struct serial *serial, int output_fd, struct interrupt interrupt)
{
    *serial = (struct serial){
        .output_fd = output_fd,
        .interrupt = interrupt,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .line_control = UART_LCR_WLEN8,
        .divisor = {DIVISOR_FOR_115200_BAUD},
    };
}

static uint8_t interrupt_cause(const struct serial *serial)
{
    if (serial->has_received && (serial->interrupt_enable & UART_IER_RDI))
        return UART_IIR_RDI;
    if (serial->transmitted && (serial->interrupt_enable & UART_IER_THRI))
        return UART_IIR_THRI;
    return UART_IIR_NO_INT;
}

static bool is_interrupting(const struct serial *serial)
{
    return interrupt_cause(serial) != UART_IIR_NO_INT;
}

static bool is_divisor(const struct serial *serial, unsigned offset)
{
    return (serial->line_control & UART_LCR_DLAB) && offset <= UART_DLM;
}

static uint8_t identify_interrupt(struct serial *serial)
{
    uint8_t cause = interrupt_cause(serial);
    if (cause == UART_IIR_THRI)
        serial->transmitted = false;
    return cause | (serial->fifo_enabled ? IIR_FIFO_ENABLED : 0);
}

static uint8_t modem_status(uint8_t control)
{
    if (!(control & UART_MCR_LOOP))
        return UART_MSR_DCD | UART_MSR_DSR | UART_MSR_CTS;
    return (control & UART_MCR_DTR ? UART_MSR_DSR : 0) |
           (control & UART_MCR_RTS ? UART_MSR_CTS : 0) |
           (control & UART_MCR_OUT1 ? UART_MSR_RI : 0) |
           (control & UART_MCR_OUT2 ? UART_MSR_DCD : 0);
}

static uint8_t read_register(struct serial *serial, unsigned offset)
{
    switch (offset) {
    case UART_RX:
        serial->has_received = false;
        return serial->received;
    case UART_IER:
        return serial->interrupt_enable;
    case UART_IIR:
        return identify_interrupt(serial);
    case UART_LCR:
        return serial->line_control;
    case UART_MCR:
        return serial->modem_control;
    case UART_LSR:
        return UART_LSR_TEMT | UART_LSR_THRE | (serial->has_received ? UART_LSR_DR : 0);
    case UART_MSR:
        return modem_status(serial->modem_control);
    default:
        return serial->scratch;
    }
}

static void transmit(struct serial *serial, uint8_t byte)
{
    serial->transmitted = true;
    if (serial->modem_control & UART_MCR_LOOP) {
        serial->received = byte;
        serial->has_received = true;
        return;
    }
    /* A console that nobody reads must not stop the guest. */
    UNUSED ssize_t written = write(serial->output_fd, &byte, 1);
}

static void write_register(struct serial *serial, unsigned offset, uint8_t value)
{
    switch (offset) {
    case UART_TX:
        transmit(serial, value);
        break;
    case UART_IER:
        if (value & ~serial->interrupt_enable & UART_IER_THRI)
            serial->transmitted = true;
        serial->interrupt_enable = value & INTERRUPT_ENABLE_BITS;
        break;
    case UART_FCR:
        serial->fifo_enabled = value & UART_FCR_ENABLE_FIFO;
        if (value & UART_FCR_CLEAR_RCVR)
            serial->has_received = false;
        break;
    case UART_LCR:
        serial->line_control = value;
        break;
    case UART_MCR:
        serial->modem_control = value & MODEM_CONTROL_BITS;
        break;
    case UART_SCR:
        serial->scratch = value;
        break;
    default:
        break;
    }
}

uint8_t serial_read(struct serial *serial, unsigned offset)
{
    pthread_mutex_lock(&serial->lock);
    uint8_t value =
        is_divisor(serial, offset) ? serial->divisor[offset] : read_register(serial, offset);
    pthread_mutex_unlock(&serial->lock);
    return value;
}

void serial_write(struct serial *serial, unsigned offset, uint8_t value)
{
    pthread_mutex_lock(&serial->lock);
    bool was_interrupting = is_interrupting(serial);
    if (is_divisor(serial, offset))
        serial->divisor[offset] = value;
    else
        write_register(serial, offset, value);
    if (!was_interrupting && is_interrupting(serial))
        interrupt_raise(&serial->interrupt);
    pthread_mutex_unlock(&serial->lock);
}

void serial_repeat_interrupt(struct serial *serial)
{
    pthread_mutex_lock(&serial->lock);
    if (is_interrupting(serial))
        interrupt_raise(&serial->interrupt);
    pthread_mutex_unlock(&serial->lock);
}

void serial_state(struct serial *serial, struct state *state)
{
    pthread_mutex_lock(&serial->lock);
    state_begin(state, "serial", 1);
    state_u8(state, &serial->interrupt_enable);
    state_u8(state, &serial->line_control);
    state_u8(state, &serial->modem_control);
    state_u8(state, &serial->scratch);
    state_bytes(state, serial->divisor, sizeof(serial->divisor));
    state_u8(state, &serial->received);
    state_bool(state, &serial->has_received);
    state_bool(state, &serial->fifo_enabled);
    state_bool(state, &serial->transmitted);
    if ((serial->interrupt_enable & ~INTERRUPT_ENABLE_BITS) ||
        (serial->modem_control & ~MODEM_CONTROL_BITS))
        state_fail(state, "a register has bits that do not exist");
    state_end(state);
    pthread_mutex_unlock(&serial->lock);
}
