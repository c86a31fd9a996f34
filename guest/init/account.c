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
#define FIRST_ROOM (4 * KIB)
#define MAX_ROOM (16 * MAX_TABLE_SIZE) /* a group takes a pointer for each member too */

struct table {
    FILE *file; /* NULL if it counts as missing */
    char *room; /* for one entry's strings */
    size_t room_size;
};

static void close_table(struct table *table)
{
    if (table->file)
        fclose(table->file);
    free(table->room);
}

#define AUTO_TABLE __attribute__((cleanup(close_table)))

/* A pipe or a device in its place would hold up every job. */
static struct table open_table(const char *path)
{
    struct stat status;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 || fstat(fd, &status) || !S_ISREG(status.st_mode) ||
        (uint64_t)status.st_size > MAX_TABLE_SIZE)
        return (struct table){0};
    return (struct table){fdopen(fd_take(&fd), "r"), alloc_zeroed(FIRST_ROOM, 1), FIRST_ROOM};
}

/* After ERANGE the same line is read again. fgetgrent() and fgetpwent() add only 1 KiB for each
 * try, so their time grows with the square of a line's length. */
static bool made_room(struct table *table, int failure)
{
    if (failure != ERANGE || table->room_size >= MAX_ROOM)
        return false;
    table->room_size *= 4;
    table->room = alloc_resize(table->room, table->room_size, 1);
    return true;
}

static bool next_group(struct table *table, struct group *group)
{
    struct group *found = NULL;
    while (table->file && made_room(table, fgetgrent_r(table->file, group, table->room,
                                                       table->room_size, &found))) {
    }
    return found;
}

static bool next_user(struct table *table, struct passwd *user)
{
    struct passwd *found = NULL;
    while (table->file && made_room(table, fgetpwent_r(table->file, user, table->room,
                                                       table->room_size, &found))) {
    }
    return found;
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
    AUTO_TABLE struct table table = open_table("/etc/group");
    for (struct group group; next_group(&table, &group);) {
        if (group.gr_gid != account->groups[0] && has_member(&group, name) &&
            account->group_count < ACCOUNT_MAX_GROUPS)
            account->groups[account->group_count++] = group.gr_gid;
    }
}

static bool find_user(const char *text, struct account *account)
{
    bool is_root = !*text || strcmp(text, "root") == 0;
    bool is_number = parse_id(is_root ? "0" : text, &account->user);
    AUTO_TABLE struct table table = open_table("/etc/passwd");
    for (struct passwd entry; next_user(&table, &entry);) {
        if (is_number ? entry.pw_uid != account->user : strcmp(entry.pw_name, text) != 0)
            continue;
        account->user = entry.pw_uid;
        account->groups[0] = entry.pw_gid;
        if (entry.pw_dir && *entry.pw_dir)
            snprintf(account->home, sizeof(account->home), "%s", entry.pw_dir);
        join_groups(entry.pw_name, account);
        return true;
    }
    return is_number;
}

static bool find_group(const char *text, struct account *account)
{
    account->group_count = 1;
    if (parse_id(strcmp(text, "root") == 0 ? "0" : text, &account->groups[0]))
        return true;
    AUTO_TABLE struct table table = open_table("/etc/group");
    for (struct group group; next_group(&table, &group);) {
        if (strcmp(group.gr_name, text) == 0) {
            account->groups[0] = group.gr_gid;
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
