#include <linux/serial_reg.h>

#include "tests/devices/rig.h"

static uint8_t in(struct rig *rig, uint16_t offset)
{
    uint8_t value;
    bus_port(rig->bus, 0x3f8 + offset, &value, 1, false);
    return value;
}

static void out(struct rig *rig, uint16_t offset, uint8_t value)
{
    bus_port(rig->bus, 0x3f8 + offset, &value, 1, true);
}

static bool interrupted(struct rig *rig)
{
    return rig_interrupted(rig, rig_slot(rig, "serial", 0));
}

Test(serial, sends_bytes_but_not_the_divisor)
{
    AUTO_RIG struct rig *rig = rig_new();
    char text[8] = {0};
    out(rig, UART_TX, 'h');
    out(rig, UART_LCR, UART_LCR_DLAB);
    out(rig, UART_DLL, 12);
    cr_assert_eq(in(rig, UART_DLL), 12);
    out(rig, UART_LCR, UART_LCR_WLEN8);
    out(rig, UART_TX, 'i');
    cr_assert_eq(read(rig->console, text, sizeof(text) - 1), 2);
    cr_assert_str_eq(text, "hi");
    cr_assert_not(interrupted(rig));
}

Test(serial, flood_into_an_unread_console_never_blocks)
{
    AUTO_RIG struct rig *rig = rig_new();
    for (size_t i = 0; i < 100 * KIB; i++)
        out(rig, UART_TX, 'x');
    cr_assert_eq(in(rig, UART_LSR), UART_LSR_TEMT | UART_LSR_THRE);
}

Test(serial, interrupts_each_time_the_transmitter_empties)
{
    AUTO_RIG struct rig *rig = rig_new();
    out(rig, UART_IER, UART_IER_THRI);
    for (int i = 0; i < 2; i++) {
        cr_assert(interrupted(rig));
        cr_assert_eq(in(rig, UART_IIR), UART_IIR_THRI);
        cr_assert_eq(in(rig, UART_IIR), UART_IIR_NO_INT);
        out(rig, UART_TX, 'x');
    }
    out(rig, UART_IER, 0);
    cr_assert_eq(in(rig, UART_IIR), UART_IIR_NO_INT);
}

Test(serial, loopback_returns_bytes_and_modem_lines)
{
    AUTO_RIG struct rig *rig = rig_new();
    char byte;
    cr_assert(in(rig, UART_MSR) & UART_MSR_DCD);
    out(rig, UART_MCR, UART_MCR_LOOP | UART_MCR_OUT2 | UART_MCR_RTS);
    cr_assert_eq(in(rig, UART_MSR), UART_MSR_DCD | UART_MSR_CTS);
    out(rig, UART_IER, UART_IER_RDI);
    out(rig, UART_TX, 'x');
    cr_assert(interrupted(rig));
    cr_assert_eq(in(rig, UART_IIR), UART_IIR_RDI);
    cr_assert(in(rig, UART_LSR) & UART_LSR_DR);
    cr_assert_eq(in(rig, UART_RX), 'x');
    out(rig, UART_TX, 'y');
    out(rig, UART_FCR, UART_FCR_CLEAR_RCVR);
    cr_assert_not(in(rig, UART_LSR) & UART_LSR_DR);
    cr_assert_eq(read(rig->console, &byte, 1), -1);
}

Test(serial, registers_and_a_pending_interrupt_survive_a_restore)
{
    AUTO_RIG struct rig *rig = rig_new();
    out(rig, UART_SCR, 0x5a);
    out(rig, UART_LCR, UART_LCR_WLEN7);
    out(rig, UART_MCR, UART_MCR_DTR);
    out(rig, UART_FCR, UART_FCR_ENABLE_FIFO);
    out(rig, UART_IER, 0xf0 | UART_IER_THRI);
    rig_restore(rig);
    cr_assert(interrupted(rig));
    cr_assert_eq(in(rig, UART_SCR), 0x5a);
    cr_assert_eq(in(rig, UART_LCR), UART_LCR_WLEN7);
    cr_assert_eq(in(rig, UART_MCR), UART_MCR_DTR);
    cr_assert_eq(in(rig, UART_IER), UART_IER_THRI);
    cr_assert_eq(in(rig, UART_IIR), 0xc0 | UART_IIR_THRI);
}
