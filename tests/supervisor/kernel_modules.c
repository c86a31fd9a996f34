#include <stdio.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "host/state/kernel_modules.h"
#include "tests/base/scratch.h"

TestSuite(modules, .init = scratch_enter, .fini = scratch_leave);

/* Writes an index, and each module that it names with the module's own path as its content. */
static void write_modules(const char *index)
{
    scratch_write("modules.dep", index);
    cr_assert_eq(mkdir("fs", 0700), 0);
    AUTO_FREE char *words = alloc_text(index);
    for (char *rest = words, *path; (path = strtok_r(rest, ": \r\n", &rest));)
        scratch_write(path, path);
}

static int pack(struct error *err)
{
    scratch_write("initramfs", "");
    AUTO_CLOSE int initramfs = open("initramfs", O_RDONLY | O_CLOEXEC);
    return modules_add_to_initramfs(initramfs, ".", err);
}

/* cpio itself says what the archive holds. */
static void expect_members(const char *names, const char *contents)
{
    struct error err;
    AUTO_CLOSE int archive = pack(&err);
    cr_assert_geq(archive, 0, "%s", err.text);
    AUTO_FREE char *command =
        alloc_format("a=/proc/%d/fd/%d; cpio --quiet -t <$a | sed s,.*/,, | xargs >names && "
                     "cpio --quiet -i --to-stdout <$a >contents",
                     getpid(), archive);
    cr_assert_eq(system(command), 0); /* NOLINT(cert-env33-c) */
    cr_assert(scratch_holds("names", names));
    cr_assert(scratch_holds("contents", contents));
}

Test(modules, each_comes_once_and_after_those_that_it_depends_on)
{
    write_modules("unused.ko: ring.ko\r\n\n"
                  "virtio_blk.ko.xz: core.ko ring.ko\r\n"
                  "fs/virtio_mmio_other.ko:\n"
                  "virtio-mmio.ko:  core.ko ring.ko");
    expect_members("modules 0-ring.ko 1-core.ko 2-virtio-mmio.ko 3-virtio_blk.ko.xz\n",
                   "ring.kocore.kovirtio-mmio.kovirtio_blk.ko.xz");
}

Test(modules, ext4_always_comes_since_any_template_may_be_given_a_volume)
{
    write_modules("fs/ext4.ko: fs/jbd2.ko\n");
    expect_members("modules 0-jbd2.ko 1-ext4.ko\n", "fs/jbd2.kofs/ext4.ko");
}

Test(modules, one_that_is_listed_but_gone_is_named)
{
    struct error err;
    scratch_write("modules.dep", "fs/erofs.ko:\n");
    cr_assert_eq(pack(&err), -1);
    cr_assert_not_null(strstr(err.text, "'fs/erofs.ko'"), "%s", err.text);
}

static void expect_packed(void)
{
    struct error err;
    AUTO_CLOSE int archive = pack(&err);
    cr_assert_geq(archive, 0, "%s", err.text);
}

static void expect_refusal(const char *cause)
{
    struct error err;
    cr_assert_eq(pack(&err), -1);
    cr_assert_not_null(strstr(err.text, cause), "%s", err.text);
}

Test(modules, too_many_are_refused)
{
    AUTO_BUFFER struct buffer index = {0};
    buffer_format(&index, "erofs.ko:");
    for (int i = 1; i < 128; i++)
        buffer_format(&index, " %d.ko", i);
    write_modules(buffer_text(&index));
    expect_packed();
    buffer_format(&index, " last.ko");
    scratch_write("modules.dep", buffer_text(&index));
    scratch_write("last.ko", "");
    expect_refusal("more than 128 modules");
}

Test(modules, files_that_are_too_large_are_refused)
{
    write_modules("erofs.ko:\n");
    cr_assert_eq(truncate("modules.dep", 16 * MIB), 0);
    expect_packed();
    cr_assert_eq(truncate("erofs.ko", 256 * MIB), 0);
    expect_refusal("'erofs.ko' is larger than");
    cr_assert_eq(truncate("modules.dep", 16 * MIB + 1), 0);
    expect_refusal("'modules.dep' is larger than");
}
