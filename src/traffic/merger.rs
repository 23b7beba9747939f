//! A stable sort by time, for requests that are already in sorted runs.

use std::hint::select_unpredictable;

use crate::model::Request;

/// A merge sort for requests that are already in sorted runs. It keeps its buffers between calls.
#[derive(Default)]
pub struct Merger {
    ends: Vec<usize>,
    spare: Vec<Request>,
}

impl Merger {
    pub fn run_ends_at(&mut self, end: usize) {
        if end > self.ends.last().copied().unwrap_or(0) {
            self.ends.push(end);
        }
    }

    pub fn merge(&mut self, requests: &mut Vec<Request>) {
        while self.ends.len() > 1 {
            self.spare.resize(requests.len(), Request::default());
            let (mut start, pairs) = (0, self.ends.len().div_ceil(2));
            for pair in 0..pairs {
                let middle = self.ends[2 * pair];
                let end = self.ends.get(2 * pair + 1).copied().unwrap_or(middle);
                merge_two(
                    &requests[start..middle],
                    &requests[middle..end],
                    &mut self.spare[start..end],
                );
                (start, self.ends[pair]) = (end, end);
            }
            self.ends.truncate(pairs);
            std::mem::swap(requests, &mut self.spare);
        }
        self.ends.clear();
    }
}

/// Each step waits for the one before, so working from both ends at once doubles the speed.
fn merge_two(mut left: &[Request], mut right: &[Request], mut merged: &mut [Request]) {
    while !left.is_empty() && !right.is_empty() {
        let (steps, last) = (left.len().min(right.len()), merged.len() - 1);
        let (mut left_start, mut left_end) = (0, left.len());
        for step in 0..steps {
            let (ours, theirs) = (&left[left_start], &right[step - left_start]);
            let is_first = ours.wanted <= theirs.wanted;
            merged[step] = *select_unpredictable(is_first, ours, theirs);
            left_start += usize::from(is_first);

            let (ours, theirs) = (&left[left_end - 1], &right[last - step - left_end]);
            let is_last = ours.wanted > theirs.wanted;
            merged[last - step] = *select_unpredictable(is_last, ours, theirs);
            left_end -= usize::from(is_last);
        }
        left = &left[left_start..left_end];
        right = &right[steps - left_start..last + 1 - steps - left_end];
        merged = &mut merged[steps..last + 1 - steps];
    }
    merged.copy_from_slice(if left.is_empty() { right } else { left });
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::model::{Instant, Seed};

    #[test]
    fn agrees_with_a_stable_sort() {
        let (mut stream, mut merger) = (Seed(1).stream(), Merger::default());
        for _ in 0..2_000 {
            let mut requests = Vec::new();
            for _ in 0..stream.random_range(0..7) {
                let mut time = stream.random_range(0..20);
                for _ in 0..stream.random_range(0..12) {
                    time += stream.random_range(0..3);
                    let row = requests.len() as u32;
                    requests.push(Request {
                        wanted: Instant::from_nanos(time),
                        row,
                        ..Request::default()
                    });
                }
                merger.run_ends_at(requests.len());
            }
            let mut sorted = requests.clone();
            sorted.sort_by_key(|request| request.wanted);
            merger.merge(&mut requests);
            assert_eq!(requests, sorted);
        }
    }
}
