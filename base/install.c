#include "base/install.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/file.h"

/* Meson writes this beside the programs, holding the source's path, and does not install it. */
#define CHECKOUT_NOTE "carrel-checkout"

static char *beside_executable(const char *name)
{
    char path[PATH_MAX];
    ssize_t length = readlink("/proc/self/exe", path, sizeof(path));
    const char *slash = length > 0 ? memrchr(path, '/', (size_t)length) : NULL;
    return slash ? alloc_format("%.*s%s%s", (int)(slash - path), path, name ? "/" : "",
                                name ? name : "")
                 : alloc_text(name ? name : ".");
}

bool install_is_checkout(void)
{
    AUTO_FREE char *note = beside_executable(CHECKOUT_NOTE);
    return access(note, F_OK) == 0;
}

static char *scripts_folder(void)
{
    AUTO_FREE char *note = beside_executable(CHECKOUT_NOTE);
    AUTO_BUFFER struct buffer text = {0};
    if (file_read(AT_FDCWD, note, PATH_MAX, &text, &(struct error){0}) == 0)
        return alloc_format("%.*s", (int)strcspn((char *)text.data, "\n"), (char *)text.data);
    AUTO_FREE char *folder = beside_executable(CARREL_SCRIPTS_FROM_PROGRAMS);
    char *plain = realpath(folder, NULL);
    return plain ? plain : alloc_text(folder);
}

static char *assets_folder(void)
{
    const char *chosen = getenv("CARREL_ASSETS");
    if (chosen && *chosen)
        return alloc_text(chosen);
    AUTO_FREE char *beside = beside_executable("assets");
    if (access(beside, F_OK) == 0 || install_is_checkout())
        return alloc_text(beside);
    AUTO_FREE char *data = install_user_folder("XDG_DATA_HOME", ".local/share");
    return data ? alloc_format("%s/assets", data) : alloc_text(beside);
}

char *install_user_folder(const char *variable, const char *usual)
{
    const char *chosen = getenv(variable);
    const char *home = getenv("HOME");
    if (chosen && *chosen)
        return alloc_format("%s/carrel", chosen);
    return home && *home ? alloc_format("%s/%s/carrel", home, usual) : NULL;
}

char *install_path(enum install_place place, const char *name)
{
    if (place == INSTALL_PROGRAMS)
        return beside_executable(name);
    AUTO_FREE char *folder = place == INSTALL_SCRIPTS ? scripts_folder() : assets_folder();
    return name ? alloc_format("%s/%s", folder, name) : alloc_text(folder);
}

int install_exec_script(const char *script, const char *const *arguments, struct error *err)
{
    size_t count = 0;
    while (arguments[count])
        count++;
    AUTO_FREE char *path = install_path(INSTALL_SCRIPTS, script);
    AUTO_FREE char **argv = alloc_zeroed(count + 2, sizeof(*argv));
    argv[0] = path;
    memcpy(argv + 1, arguments, count * sizeof(*argv));

    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    AUTO_FREE char *assets = assets_folder();
    /* Otherwise a run by root leaves compiled files among those that a package owns. */
    bool installed = !install_is_checkout();
    if (self && !setenv("CARREL", self, 1) && !setenv("CARREL_ASSETS", assets, 1) &&
        !(installed && setenv("PYTHONDONTWRITEBYTECODE", "1", 1)) && !fflush(NULL))
        execv(path, argv);
    if (errno == ENOENT && access(path, F_OK) == 0)
        return error_set(err, "cannot run '%s': its interpreter is missing; install python3", path);
    return error_errno(err, "cannot run '%s'", path);
}
