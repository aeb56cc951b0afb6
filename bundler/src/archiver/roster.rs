//! Items in an order and by name, where finding, adding or removing one costs the logarithm of their number.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use fatbundle_format::Name;

/// Sorts as the items do. It ends with 0, and what is put beside an item has other numbers in place of that.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place(Vec<i64>);

#[derive(Clone)]
pub enum Position {
    Start,
    End,
    /// Beside the first item of that name, or at the end if there is none.
    Before(Name),
    After(Name),
}

pub struct Roster<T> {
    items: BTreeMap<Place, (Name, T)>,
    by_name: HashMap<Name, BTreeSet<Place>>,
    inserted: i64,
}

impl<T> Default for Roster<T> {
    fn default() -> Self {
        Self {
            items: BTreeMap::new(),
            by_name: HashMap::new(),
            inserted: 0,
        }
    }
}

impl<T> Roster<T> {
    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.items.values().map(|(_, item)| item)
    }

    pub fn places(&self, name: &Name) -> impl Iterator<Item = &Place> + use<'_, T> {
        self.by_name.get(name).into_iter().flatten()
    }

    pub fn get(&self, place: &Place) -> &T {
        &self.items[place].1
    }

    pub fn remove(&mut self, place: &Place) -> Option<T> {
        let (name, item) = self.items.remove(place)?;
        self.by_name.get_mut(&name)?.remove(place);
        Some(item)
    }

    pub fn put(&mut self, place: Place, name: Name, item: T) {
        self.remove(&place);
        self.by_name
            .entry(name.clone())
            .or_default()
            .insert(place.clone());
        self.items.insert(place, (name, item));
    }

    pub fn insert(&mut self, name: Name, item: T, position: &Position) {
        // Going before a namesake, it becomes the next one's neighbour. Changing places keeps those from growing.
        if matches!(position, Position::Before(neighbour) if *neighbour == name)
            && let Some(place) = self.by_name.get(&name).and_then(BTreeSet::first)
            && let Some((_, first)) = self.items.get_mut(place)
        {
            let old = std::mem::replace(first, item);
            return self.insert(name.clone(), old, &Position::After(name));
        }
        self.inserted += 1;
        let beside = |neighbour: &Name, number: i64| {
            let Place(numbers) = self.places(neighbour).next()?;
            Some(Place(
                [&numbers[..numbers.len() - 1], &[number, 0]].concat(),
            ))
        };
        // The later an item comes, the closer it gets to its neighbour.
        let place = match position {
            Position::Start => Some(Place(vec![-self.inserted, 0])),
            Position::End => None,
            Position::Before(neighbour) => beside(neighbour, i64::MIN + self.inserted),
            Position::After(neighbour) => beside(neighbour, i64::MAX - self.inserted),
        };
        self.put(
            place.unwrap_or_else(|| Place(vec![self.inserted, 0])),
            name,
            item,
        );
    }
}
