//! Hash tables with a fixed hasher, so that the order of iteration is the same on every run.

type Hasher = fxhash::FxBuildHasher;

pub type Map<K, V> = std::collections::HashMap<K, V, Hasher>;
pub type Set<K> = std::collections::HashSet<K, Hasher>;
