/* A level-triggered event loop for one thread. A callback may add, change or free any watch or
 * timer, its own included; one that is freed or switched off is never called again. */
#pragma once

#include <sys/epoll.h>

#include "base/error.h"

struct loop;
struct watch;
struct timer;

struct loop *loop_new(struct error *err);
/* Free its watches and timers first. */
void loop_free(struct loop *loop);
/* Waits at most `timeout_ms` (-1: no limit), then calls whatever is ready or due. */
void loop_run_once(struct loop *loop, int timeout_ms);
/* For the child of a fork, which shares the kernel's epoll set with its parent: after this, freeing
 * the watches and the loop leaves the parent's undisturbed. */
void loop_disown(struct loop *loop);

/* `events` is any of EPOLLIN, EPOLLOUT, EPOLLRDHUP and EPOLLHUP; with none, not even a hang-up is
 * reported. A regular file is always ready. One watch a descriptor; free it before closing the
 * descriptor. */
struct watch *watch_new(struct loop *loop, int fd, uint32_t events,
                        void (*ready)(void *context, uint32_t events), void *context);
void watch_set(struct watch *watch, uint32_t events);
/* Accepts NULL. */
void watch_free(struct watch *watch);

/* A timer fires once for each start. Starting it again moves its deadline. A delay of 0 runs it
 * after the current callback has returned. */
struct timer *timer_new(struct loop *loop, void (*due)(void *context), void *context);
void timer_start(struct timer *timer, uint64_t delay_ms);
void timer_stop(struct timer *timer);
bool timer_running(const struct timer *timer);
/* Accepts NULL. */
void timer_free(struct timer *timer);
