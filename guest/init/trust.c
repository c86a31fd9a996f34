#include "guest/init/trust.h"

#include <fcntl.h>
#include <grp.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/guest_trust.h"
#include "guest/init/browser_root.h"
#include "guest/init/root.h"

#define MAX_BUNDLE (16 * MIB)
#define BEGIN_MARK "\n# Carrel's CA begins\n"
#define END_MARK "# Carrel's CA ends\n"
#define CERTUTIL "/usr/bin/certutil"
#define NSS_DATABASE "/home/browser/.pki/nssdb"
#define NSS_NICKNAME "carrel"
/* This is renamed to GUEST_CA_FILE last, so a change that was interrupted is made again. */
#define PENDING_CA_FILE GUEST_CA_FILE ".pending"

/* Programs have their distribution's place built in: Debian's, Fedora's, Alpine's or SUSE's. */
static const char *const bundles[] = {
    GUEST_CA_BUNDLE,
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/pki/tls/cert.pem",
    "/etc/ssl/cert.pem",
    "/etc/ssl/ca-bundle.pem",
};

/* Writes `to` as `from` with `pem` as its only CA of ours. `from` may be NULL. */
static int rewrite_bundle(const char *from, const char *to, const char *pem, struct error *err)
{
    AUTO_BUFFER struct buffer storage = {0};
    AUTO_BUFFER struct buffer updated = {0};
    if (from && file_read(AT_FDCWD, from, MAX_BUNDLE, &storage, err))
        return -1;
    const char *old = buffer_text(&storage);
    const char *begin = strstr(old, BEGIN_MARK);
    const char *end = begin ? strstr(begin, END_MARK) : NULL;
    buffer_append(&updated, old, begin ? (size_t)(begin - old) : strlen(old));
    buffer_format(&updated, "%s", end ? end + strlen(END_MARK) : "");
    if (*pem)
        buffer_format(&updated, BEGIN_MARK "%s" END_MARK, pem);
    return root_replace_file(to, updated.data, updated.length, err);
}

/* For a bundle that has no CA of ours, but for this one if another of its names came first. */
static int append_to_bundle(const char *file, const char *pem, struct error *err)
{
    AUTO_FREE char *block = alloc_format(BEGIN_MARK "%s" END_MARK, pem);
    size_t length = strlen(block);
    AUTO_FREE char *last = alloc_zeroed(length + 1, 1);
    AUTO_CLOSE int fd = open(file, O_RDWR | O_CLOEXEC);
    off_t size = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);
    if (size >= (off_t)length && fd_read_at(fd, last, length, (uint64_t)size - length) == 0 &&
        strcmp(last, block) == 0)
        return 0;
    if (size < 0 || fd_write_all(fd, block, length))
        return error_errno(err, "cannot write '%s'", file);
    return 0;
}

/* Most of the places are links to one file, and stay so. Commands are pointed at GUEST_CA_BUNDLE,
 * so an image that lacks it gets a copy of its own bundle there. */
static int update_bundles(const char *pem, bool remove_old, struct error *err)
{
    const char *found = NULL;
    for (size_t i = 0; i < COUNT_OF(bundles); i++) {
        AUTO_FREE char *file = realpath(bundles[i], NULL);
        if (file &&
            (remove_old ? rewrite_bundle(file, file, pem, err) : append_to_bundle(file, pem, err)))
            return -1;
        if (file && !found)
            found = bundles[i];
    }
    return found == bundles[0] ? 0 : rewrite_bundle(found, GUEST_CA_BUNDLE, pem, err);
}

/* As the database's owner, who has to be able to change the files that it leaves. Its input is
 * the new CA. */
static bool run_certutil(const struct stat *database, const char *const *argv)
{
    pid_t child = fork();
    if (child == 0) {
        if (freopen(PENDING_CA_FILE, "r", stdin) && !browser_root_enter() && !setgroups(0, NULL) &&
            !setgid(database->st_gid) && !setuid(database->st_uid))
            execv(CERTUTIL, (char *const *)argv);
        _exit(127);
    }
    int status = -1;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

static int update_browser(bool remove_old, bool add_new, struct error *err)
{
    static const char place[] = "sql:" NSS_DATABASE;
    static const char *const removal[] = {"certutil", "-D", "-d", place, "-n", NSS_NICKNAME, NULL};
    static const char *const addition[] = {"certutil",   "-A", "-d",  place, "-n",
                                           NSS_NICKNAME, "-t", "C,,", NULL};
    struct stat database;
    if (stat(BROWSER_ROOT NSS_DATABASE, &database) &&
        (access(CERTUTIL, X_OK) || stat(NSS_DATABASE, &database)))
        return 0;
    /* It fails if the certificate is gone already. */
    if (remove_old)
        run_certutil(&database, removal);
    if (add_new && !run_certutil(&database, addition))
        return error_set(err, "certutil cannot add the CA to " NSS_DATABASE);
    return 0;
}

int trust_replace(const char *pem, struct error *err)
{
    AUTO_BUFFER struct buffer old = {0};
    bool has_old = file_read(AT_FDCWD, GUEST_CA_FILE, MAX_BUNDLE, &old, err) == 0;
    bool interrupted = access(PENDING_CA_FILE, F_OK) == 0;
    if (!interrupted && strcmp(has_old ? (const char *)old.data : "", pem) == 0)
        return 0;

    umask(022);
    mkdir("/etc/ssl", 0755);
    mkdir("/etc/ssl/certs", 0755);
    if (root_replace_file(PENDING_CA_FILE, pem, strlen(pem), err) ||
        update_bundles(pem, has_old || interrupted, err) ||
        update_browser(has_old || interrupted, *pem, err))
        return -1;
    if (rename(PENDING_CA_FILE, GUEST_CA_FILE) || (!*pem && unlink(GUEST_CA_FILE)))
        return error_errno(err, "cannot write '%s'", GUEST_CA_FILE);
    return 0;
}

void trust_prepare(void)
{
    for (size_t i = 0; i < COUNT_OF(bundles); i++) {
        AUTO_CLOSE int copied_up = open(bundles[i], O_WRONLY | O_NONBLOCK | O_CLOEXEC);
    }
}
