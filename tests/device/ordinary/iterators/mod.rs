//! Iterator chains as regions, and iterators inside them.
