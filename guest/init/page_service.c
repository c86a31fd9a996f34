#include "guest/init/page_service.h"

#include <signal.h>
#include <sys/socket.h>

#include <linux/vm_sockets.h>

#include "base/log.h"
#include "base/process.h"
#include "guest/init/browser_root.h"
#include "guest/init/messages.h"

static int prepare_process(UNUSED const void *context)
{
    return setsid() < 0 || browser_root_enter();
}

static void on_connection(void *context, UNUSED uint32_t events)
{
    struct page_service *service = context;
    struct error err;
    struct process_plan plan = {
        .path = GUEST_PROGRAMS "/carrel-page",
        .envp = (char *[]){"PATH=/usr/local/bin:/usr/bin:/bin", NULL},
        .fds = (int[]){-1, STDERR_FILENO, STDERR_FILENO, service->listener},
        .fd_count = 4,
        .prepare = prepare_process,
    };
    service->pid = process_spawn(&plan, &err);
    if (service->pid > 0) {
        watch_set(service->watch, 0);
        return;
    }
    log_line("%s", err.text);
    AUTO_CLOSE int refused = accept4(service->listener, NULL, NULL, SOCK_CLOEXEC);
}

int page_service_start(struct page_service *service, struct loop *loop, struct error *err)
{
    struct sockaddr_vm address = {
        .svm_family = AF_VSOCK, .svm_cid = VMADDR_CID_ANY, .svm_port = GUEST_PORT_PAGE};
    service->listener = socket(AF_VSOCK, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (service->listener < 0 ||
        bind(service->listener, (struct sockaddr *)&address, sizeof(address)) ||
        listen(service->listener, 8))
        return error_errno(err, "cannot listen for page requests");
    service->watch = watch_new(loop, service->listener, EPOLLIN, on_connection, service);
    return 0;
}

void page_service_reaped(struct page_service *service, pid_t pid)
{
    if (pid != service->pid)
        return;
    kill(-pid, SIGKILL);
    service->pid = 0;
    watch_set(service->watch, EPOLLIN);
}
