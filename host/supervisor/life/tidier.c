/* Removing and merging a tree's layers while its sessions run. */
#include <sys/mman.h>

#include "base/alloc.h"
#include "host/state/disks/tidy.h"
#include "host/supervisor/life/disks.h"

#define DELAY_MS 1000 /* so that one round serves many forks, and slows none that is starting */

/* In memory that is shared with the child. */
struct tidy_outcome {
    int result;
    struct error failure;
};

static int tidy(void *context)
{
    const struct tree *tree = context;
    struct tidy_outcome *outcome = tree->disks->tidy_outcome;
    outcome->result = layers_tidy(&tree->store, NULL, &outcome->failure);
    return 0;
}

static void on_tidied(void *context, int status)
{
    struct tree *tree = context;
    struct tree_disks *shared = tree->disks;
    struct session *session;
    child_release(shared->tidier);
    shared->tidier = NULL;
    if (status == 0 && shared->tidy_outcome->result < 0)
        tree_log(tree, "%s", shared->tidy_outcome->failure.text);
    /* A VMM that keeps its longer disk still reads the same bytes. */
    TAILQ_FOREACH(session, &tree->sessions, link) {
        if (shared->tidy_outcome->result != 0 && session->disks && vm_pid(session->vm))
            vm_shorten_disks(session->vm, &session->disks->set, &(struct error){0});
    }
    if (shared->tidy_due)
        tidier_schedule(tree);
}

/* If it cannot start, the next change or the tree's end does the work. */
static void start(void *context)
{
    struct tree *tree = context;
    struct tree_disks *shared = tree->disks;
    void *page = shared->tidy_outcome
                     ? shared->tidy_outcome
                     : mmap(NULL, sizeof(struct tidy_outcome), PROT_READ | PROT_WRITE,
                            MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return;
    shared->tidy_outcome = page;
    shared->tidy_due = false;
    shared->tidier = child_fork(&tree->children, tidy, -1, on_tidied, tree, &(struct error){0});
}

void tidier_schedule(struct tree *tree)
{
    struct tree_disks *shared = tree->disks;
    if (!shared)
        return;
    if (!shared->tidy_timer)
        shared->tidy_timer = timer_new(tree->loop, start, tree);
    shared->tidy_due = true;
    if (!shared->tidier && !timer_running(shared->tidy_timer))
        timer_start(shared->tidy_timer, DELAY_MS);
}

void tidier_finish(struct tree *tree)
{
    struct tree_disks *shared = tree->disks;
    if (!shared)
        return;
    child_release(shared->tidier);
    timer_free(shared->tidy_timer);
    if (shared->tidy_outcome)
        munmap(shared->tidy_outcome, sizeof(struct tidy_outcome));
    free(shared);
    tree->disks = NULL;
    layers_tidy_up(&tree->store);
}
