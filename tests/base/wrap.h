/* With the linker's --wrap=NAME, calls of NAME go to WRAP(NAME), and REAL(NAME) is the original. */
#pragma once

#define WRAP(name) __wrap_##name
#define REAL(name) __real_##name
/* Declares both. */
#define WRAPS(name) extern __typeof__(name) WRAP(name), REAL(name)
