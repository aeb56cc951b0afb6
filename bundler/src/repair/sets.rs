//! Splits numbered things into the sets that hang together.

use std::collections::BTreeMap;

/// The numbers from 0 up, each in exactly one set.
pub(super) struct Sets {
    /// For each number, a smaller one of its set, or else itself.
    parents: Vec<usize>,
}

impl Sets {
    /// Starts with each of `count` numbers in a set of its own.
    pub fn new(count: usize) -> Self {
        Self {
            parents: (0..count).collect(),
        }
    }

    /// Makes one set of those of `a` and `b`.
    pub fn join(&mut self, a: usize, b: usize) {
        let first_of_a = self.first_of(a);
        let first_of_b = self.first_of(b);
        self.parents[first_of_a.max(first_of_b)] = first_of_a.min(first_of_b);
    }

    fn first_of(&mut self, mut number: usize) -> usize {
        while self.parents[number] != number {
            self.parents[number] = self.parents[self.parents[number]];
            number = self.parents[number];
        }
        number
    }

    /// Returns the sets in the order of their first numbers, each in order.
    pub fn into_sets(mut self) -> Vec<Vec<usize>> {
        let mut sets: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for number in 0..self.parents.len() {
            sets.entry(self.first_of(number)).or_default().push(number);
        }
        sets.into_values().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn joins_carry_over() {
        let mut sets = Sets::new(6);
        sets.join(4, 1);
        sets.join(5, 3);
        sets.join(3, 4);
        assert_eq!(sets.into_sets(), [vec![0], vec![1, 3, 4, 5], vec![2]]);
    }
}
