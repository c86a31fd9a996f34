/* The parts of a kernel's command line that every architecture has. Each ends in a space. */
#pragma once

static const char command_line_common[] =
    /* Each byte on the console costs an exit. A panic is printed whatever the level. */
    "console=ttyS0 quiet "
    /* Reset at once on a panic. */
    "panic=-1 "
    /* The devices reach all of memory, so 64 MiB of bounce buffers would lie unused. */
    "swiotlb=noforce "
    /* Mounting and making namespaces would each wait out several timer ticks. */
    "rcupdate.rcu_expedited=1 "
    /* Compacting ahead of need wakes an idle guest twice a second, and moves shared pages. */
    "sysctl.vm.compaction_proactiveness=0 "
    /* No interrupt for each frame sent, which in a download is each ACK. */
    "virtio_net.napi_tx=0 "
    /* Each wake reads the whole table of TCP connections, which would grow with memory. */
    "thash_entries=2048 "
    /* Report free runs of 64 KiB. A used guest has few of the default 2 MiB. */
    "page_reporting.page_reporting_order=4 ";

/* Turns off, in a kernel that was built for any machine, what the tuned one is built without. */
static const char command_line_stock[] =
    /* A reported page comes back with stale bytes. A kernel that counts on what its free pages hold
     * would report none. */
    "init_on_free=0 page_poison=0 "
    /* Huge pages would have the guest dirty, and each fork copy, memory that it does not use. */
    "transparent_hugepage=never "
    /* A guest is one trust domain. AppArmor may also deny Chromium the namespaces of its sandbox.
     */
    "mitigations=off init_on_alloc=0 lsm=landlock audit=0 "
    /* The gateway carries IPv4 alone. */
    "ipv6.disable=1 "
    /* These would wake an idle guest, or lengthen its boot. */
    "nowatchdog pci=off 8250.nr_uarts=1 cryptomgr.notests ";
