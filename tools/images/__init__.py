"""Makes images: `build` from Debian's packages, and the modules here from users' archives."""
