//! Many short lists, held end to end.

#[derive(Clone, Debug)]
pub struct Lists<T> {
    starts: Vec<u32>,
    items: Vec<T>,
}

impl<T> Default for Lists<T> {
    fn default() -> Self {
        Self { starts: vec![0], items: Vec::new() }
    }
}

impl<T: Copy + Default> Lists<T> {
    /// Sorts items into `count` lists by their keys, keeping their order.
    pub fn grouped(count: usize, pairs: impl Iterator<Item = (u32, T)> + Clone) -> Self {
        // Each list's start is kept one place on, where it moves to that list's end as the items arrive.
        let mut starts = vec![0_u32; count + 1];
        pairs.clone().for_each(|(key, _)| starts[key as usize + 1] += 1);
        let total = starts.iter_mut().fold(0, |start, len| start + std::mem::replace(len, start));
        let mut items = vec![T::default(); total as usize];
        pairs.for_each(|(key, item)| {
            items[starts[key as usize + 1] as usize] = item;
            starts[key as usize + 1] += 1;
        });
        Self { starts, items }
    }

    pub fn reserve(&mut self, lists: usize, items: usize) {
        self.starts.reserve(lists);
        self.items.reserve(items);
    }

    #[inline]
    pub fn push(&mut self, list: impl IntoIterator<Item = T>) {
        self.items.extend(list);
        self.starts.push(self.items.len() as u32);
    }

    /// Adds so many lists of one length, and gives their items to be filled.
    pub fn push_even(&mut self, count: usize, len: usize) -> &mut [T] {
        let first = self.items.len();
        self.starts.extend((1..count + 1).map(|list| (first + list * len) as u32));
        self.items.resize(first + count * len, T::default());
        &mut self.items[first..]
    }

    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn iter(&self) -> impl Iterator<Item = &[T]> + Clone {
        self.starts.windows(2).map(|ends| &self.items[ends[0] as usize..ends[1] as usize])
    }
}

impl<T> std::ops::Index<usize> for Lists<T> {
    type Output = [T];

    #[inline]
    fn index(&self, place: usize) -> &[T] {
        &self.items[self.starts[place] as usize..self.starts[place + 1] as usize]
    }
}
