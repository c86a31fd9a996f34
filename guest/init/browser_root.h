/* An image that was imported with --browser has the whole of the image `browser` in a folder, so
 * that Chromium has its own libraries and fonts whatever the site is built on. */
#pragma once

#define BROWSER_ROOT "/.carrel-browser"

/* If the image has that folder, makes it the calling process's root. The devices, /proc, /run and
 * the names of hosts stay the guest's. On failure it sets errno. It allocates nothing. */
int browser_root_enter(void);
