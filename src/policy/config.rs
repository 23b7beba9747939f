//! Lines to paste are written in `export`.
