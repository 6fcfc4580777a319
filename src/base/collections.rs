//! Hash tables with a fixed hasher, so that the order of iteration is the same on every run, and lists by key.

use cranelift_entity::EntityRef;

type Hasher = fxhash::FxBuildHasher;

pub type Map<K, V> = std::collections::HashMap<K, V, Hasher>;
pub type Set<K> = std::collections::HashSet<K, Hasher>;

/// A list for each key, all in one vector: compressed sparse rows, built by a counting sort.
pub struct Buckets<V> {
    values: Vec<V>,
    starts: Vec<u32>,
}

impl<V: Copy> Buckets<V> {
    /// Keys have indices below `count`. Each list keeps the order of `entries`.
    pub fn new<K: EntityRef>(count: usize, entries: &[(K, V)]) -> Self {
        let mut starts = vec![0; count + 1];
        entries.iter().for_each(|(key, _)| starts[key.index()] += 1);
        (1..=count).for_each(|index| starts[index] += starts[index - 1]);
        let mut values: Vec<V> = entries.iter().map(|&(_, value)| value).collect();
        for &(key, value) in entries.iter().rev() {
            starts[key.index()] -= 1;
            values[starts[key.index()] as usize] = value;
        }
        Self { values, starts }
    }

    pub fn of(&self, key: impl EntityRef) -> &[V] {
        &self.values[self.starts[key.index()] as usize..self.starts[key.index() + 1] as usize]
    }
}
