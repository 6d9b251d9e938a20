//! The cheapest maximum flow through a network, by successive shortest paths.

use std::collections::VecDeque;

pub(super) const SOURCE: usize = 0;
pub(super) const SINK: usize = 1;
pub(super) const UNLIMITED: usize = usize::MAX;

pub(super) struct Network {
    /// Each edge is followed by its reverse, so `edge ^ 1` finds the other of the pair.
    edges: Vec<Edge>,
    leaving: Vec<Vec<usize>>,
}

struct Edge {
    to: usize,
    room: usize,
    cost: i64,
}

/// Cost, then hops. Counting hops keeps cycles that cost nothing out of the shortest paths.
type Distance = Option<(i64, usize)>;

impl Network {
    pub(super) fn new() -> Self {
        Self { edges: Vec::new(), leaving: vec![Vec::new(); 2] }
    }

    pub(super) fn add_node(&mut self) -> usize {
        self.leaving.push(Vec::new());
        self.leaving.len() - 1
    }

    /// A cost may be negative, as long as no cycle's is.
    pub(super) fn add_edge(&mut self, from: usize, to: usize, room: usize, cost: i64) -> usize {
        let edge = self.edges.len();
        self.edges.extend([Edge { to, room, cost }, Edge { to: from, room: 0, cost: -cost }]);
        self.leaving[from].push(edge);
        self.leaving[to].push(edge ^ 1);
        edge
    }

    pub(super) fn flow(&self, edge: usize) -> usize {
        self.edges[edge ^ 1].room
    }

    /// Adds as much flow as fits, and returns how much. What has reached the sink by an edge stays
    /// on it, so edges that are added between two calls are only used for the remainder.
    pub(super) fn fill(&mut self) -> usize {
        let mut added = 0;
        loop {
            let distances = self.distances();
            if distances[SINK].is_none() {
                return added;
            }
            added += self.fill_shortest_paths(&distances);
        }
    }

    /// For each node, whether more could flow to it from the source.
    pub(super) fn reachable(&self) -> Vec<bool> {
        self.distances().iter().map(Option::is_some).collect()
    }

    fn distances(&self) -> Vec<Distance> {
        let mut distances = vec![None; self.leaving.len()];
        let mut is_queued = vec![false; self.leaving.len()];
        let mut queue = VecDeque::from([SOURCE]);
        distances[SOURCE] = Some((0, 0));
        while let Some(node) = queue.pop_front() {
            is_queued[node] = false;
            for edge in self.leaving[node].iter().map(|&edge| &self.edges[edge]) {
                let Some(found) = edge.extend(distances[node]) else { continue };
                if distances[edge.to].is_none_or(|known| found < known) {
                    distances[edge.to] = Some(found);
                    if edge.to != SINK && !std::mem::replace(&mut is_queued[edge.to], true) {
                        queue.push_back(edge.to);
                    }
                }
            }
        }
        distances
    }

    /// A depth-first search without recursion, since a path can pass through every member.
    fn fill_shortest_paths(&mut self, distances: &[Distance]) -> usize {
        let cost = |distance: Distance| distance.map(|(cost, _)| cost);
        let mut tried = vec![0; self.leaving.len()];
        let mut path: Vec<usize> = Vec::new();
        let mut added = 0;
        loop {
            let node = path.last().map_or(SOURCE, |&edge| self.edges[edge].to);
            if node == SINK {
                let amount = path.iter().map(|&edge| self.edges[edge].room).min().unwrap_or(0);
                for edge in path.drain(..) {
                    self.edges[edge].room -= amount;
                    self.edges[edge ^ 1].room += amount;
                }
                added += amount;
            } else if let Some(&next) = self.leaving[node].get(tried[node]) {
                let edge = &self.edges[next];
                let found = edge.extend(distances[node]);
                let is_shortest = match edge.to {
                    SINK => cost(found) == cost(distances[SINK]),
                    to => found.is_some() && found == distances[to],
                };
                if is_shortest {
                    path.push(next);
                } else {
                    tried[node] += 1;
                }
            } else if let Some(dead_end) = path.pop() {
                tried[self.edges[dead_end ^ 1].to] += 1;
            } else {
                return added;
            }
        }
    }
}

impl Edge {
    fn extend(&self, distance: Distance) -> Distance {
        distance.filter(|_| self.room > 0).map(|(cost, hops)| (cost + self.cost, hops + 1))
    }
}
