//! Installing, building for Windows, build systems and the manual.
