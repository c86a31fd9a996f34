#include "guest/init/account.h"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/units.h"

#define MAX_TABLE_SIZE (16 * MIB)

static void close_table(FILE **table)
{
    if (*table)
        fclose(*table);
}

#define AUTO_TABLE __attribute__((cleanup(close_table)))

/* A pipe or a device in its place would hold up every job. */
static FILE *open_table(const char *path)
{
    struct stat status;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 || fstat(fd, &status) || !S_ISREG(status.st_mode) ||
        (uint64_t)status.st_size > MAX_TABLE_SIZE)
        return NULL;
    return fdopen(fd_take(&fd), "r");
}

static bool parse_id(const char *text, id_t *id)
{
    uint64_t number = 0;
    bool is_number = !units_parse_count(text, 0, UINT32_MAX - 1, &number, &(struct error){0});
    *id = (id_t)number;
    return is_number;
}

static bool has_member(const struct group *group, const char *name)
{
    char *const *member = group->gr_mem;
    while (*member && strcmp(*member, name) != 0)
        member++;
    return *member != NULL;
}

static void join_groups(const char *name, struct account *account)
{
    AUTO_TABLE FILE *table = open_table("/etc/group");
    for (const struct group *group; table && (group = fgetgrent(table));) {
        if (group->gr_gid != account->groups[0] && has_member(group, name) &&
            account->group_count < ACCOUNT_MAX_GROUPS)
            account->groups[account->group_count++] = group->gr_gid;
    }
}

static bool find_user(const char *text, struct account *account)
{
    bool is_root = !*text || strcmp(text, "root") == 0;
    bool is_number = parse_id(is_root ? "0" : text, &account->user);
    AUTO_TABLE FILE *table = open_table("/etc/passwd");
    for (const struct passwd *entry; table && (entry = fgetpwent(table));) {
        if (is_number ? entry->pw_uid != account->user : strcmp(entry->pw_name, text) != 0)
            continue;
        account->user = entry->pw_uid;
        account->groups[0] = entry->pw_gid;
        if (entry->pw_dir && *entry->pw_dir)
            snprintf(account->home, sizeof(account->home), "%s", entry->pw_dir);
        join_groups(entry->pw_name, account);
        return true;
    }
    return is_number;
}

static bool find_group(const char *text, struct account *account)
{
    account->group_count = 1;
    if (parse_id(strcmp(text, "root") == 0 ? "0" : text, &account->groups[0]))
        return true;
    AUTO_TABLE FILE *table = open_table("/etc/group");
    for (const struct group *group; table && (group = fgetgrent(table));) {
        if (strcmp(group->gr_name, text) == 0) {
            account->groups[0] = group->gr_gid;
            return true;
        }
    }
    return false;
}

bool account_find(const char *text, struct account *account)
{
    *account = (struct account){.group_count = 1, .home = "/"};
    AUTO_FREE char *copy = alloc_text(text);
    char *group = copy;
    const char *user = strsep(&group, ":");
    return find_user(user, account) && (!group || !*group || find_group(group, account));
}
