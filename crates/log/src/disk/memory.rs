//! A disk in memory that fails on cue and forgets what was not synced.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, IoSlice};
use std::os::fd::BorrowedFd;
use std::path::Path;
use std::sync::Arc;

use fastrand::Rng;
use parking_lot::Mutex;
use rustix::io::Errno;

use super::{Access, Capacity, Disk, File};

/// Small, so that even a test's few bytes are torn.
const PAGE: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// The operation fails, and those after it work.
    Once,
    /// The operation and all after it fail, as if the process had died.
    Crash,
}

/// Paths are relative to a root directory that always exists. Clones share the disk.
#[derive(Debug, Clone, Default)]
pub struct MemoryDisk(Arc<Mutex<State>>);

#[derive(Debug)]
struct State {
    nodes: Vec<Node>,
    operations: u64,
    fault: Option<(u64, Fault)>,
    capacity: Option<u64>,
    max_open: Option<usize>,
    /// Each open file holds a clone.
    handles: Arc<()>,
}

impl Default for State {
    fn default() -> Self {
        let (nodes, handles) = (vec![Node::default()], Arc::default());
        Self { nodes, operations: 0, fault: None, capacity: None, max_open: None, handles }
    }
}

/// A file or a directory, as programs see it and as the platters hold it.
#[derive(Debug, Clone, Default)]
struct Node {
    data: Vec<u8>,
    synced_data: Vec<u8>,
    entries: BTreeMap<String, usize>,
    synced_entries: BTreeMap<String, usize>,
}

impl MemoryDisk {
    /// How many operations have changed or synced something.
    pub fn operations(&self) -> u64 {
        self.0.lock().operations
    }

    /// Makes the operation with this number fail. A failing write leaves half its bytes behind.
    pub fn fail_at(&self, operation: u64, fault: Fault) {
        self.0.lock().fault = Some((operation, fault));
    }

    /// Limits the bytes of all files together. A write that exceeds it leaves behind what fits.
    pub fn set_capacity(&self, bytes: Option<u64>) {
        self.0.lock().capacity = bytes;
    }

    /// Limits how many files and directories can be open at once.
    pub fn set_max_open(&self, descriptors: Option<usize>) {
        self.0.lock().max_open = descriptors;
    }

    /// What the next process finds after this one was killed: everything, but no more of it synced.
    pub fn after_kill(&self) -> Self {
        let state = self.0.lock();
        let (nodes, capacity) = (state.nodes.clone(), state.capacity);
        Self(Arc::new(Mutex::new(State { nodes, capacity, ..State::default() })))
    }

    /// What is left when the power returns. Each unsynced page, size and name survives with
    /// probability `survival`, independently of all others.
    pub fn after_power_loss(&self, rng: &mut Rng, survival: f64) -> Self {
        let disk = self.after_kill();
        for node in &mut disk.0.lock().nodes {
            node.lose_power(&mut || rng.f64() < survival);
        }
        disk
    }

    fn handle(&self, state: &State, node: usize) -> Arc<dyn File> {
        Arc::new(MemoryFile { disk: self.clone(), node, _open: Arc::clone(&state.handles) })
    }
}

impl Node {
    fn lose_power(&mut self, survives: &mut impl FnMut() -> bool) {
        let size = if survives() { self.data.len() } else { self.synced_data.len() };
        self.synced_data.resize(size, 0);
        for (old, new) in self.synced_data.chunks_mut(PAGE).zip(self.data.chunks(PAGE)) {
            if survives() {
                let shared = old.len().min(new.len());
                old[..shared].copy_from_slice(&new[..shared]);
            }
        }
        self.data.clone_from(&self.synced_data);

        self.synced_entries.retain(|name, _| self.entries.contains_key(name) || !survives());
        self.synced_entries.extend(self.entries.clone().into_iter().filter(|_| survives()));
        self.entries.clone_from(&self.synced_entries);
    }
}

impl State {
    fn begin_operation(&mut self) -> io::Result<()> {
        let number = self.operations;
        self.operations += 1;
        match self.fault {
            Some((at, fault)) if number == at || (number > at && fault == Fault::Crash) => {
                Err(io::Error::other("injected fault"))
            }
            _ => Ok(()),
        }
    }

    fn check_descriptors(&self) -> io::Result<()> {
        match self.max_open {
            Some(max) if Arc::strong_count(&self.handles) > max => Err(Errno::MFILE.into()),
            _ => Ok(()),
        }
    }

    fn size_of_tree(&self, node: usize) -> u64 {
        let Node { data, entries, .. } = &self.nodes[node];
        data.len() as u64 + entries.values().map(|&entry| self.size_of_tree(entry)).sum::<u64>()
    }

    fn available(&self) -> u64 {
        self.capacity.map_or(u32::MAX.into(), |total| total.saturating_sub(self.size_of_tree(0)))
    }

    fn find(&self, path: &Path) -> io::Result<usize> {
        path.iter().try_fold(0, |node, name| {
            let entry = self.nodes[node].entries.get(name.to_string_lossy().as_ref());
            entry.copied().ok_or_else(|| ErrorKind::NotFound.into())
        })
    }

    fn parent_and_name(&self, path: &Path) -> io::Result<(usize, String)> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(ErrorKind::InvalidInput)?;
        Ok((self.find(parent)?, name.to_string_lossy().into_owned()))
    }

    fn find_or_add(&mut self, path: &Path) -> io::Result<usize> {
        self.begin_operation()?;
        self.find(path).or_else(|_| {
            let (parent, name) = self.parent_and_name(path)?;
            let node = self.nodes.len();
            self.nodes.push(Node::default());
            self.nodes[parent].entries.insert(name, node);
            Ok(node)
        })
    }

    fn unlink(&mut self, path: &Path) -> io::Result<usize> {
        self.begin_operation()?;
        let (parent, name) = self.parent_and_name(path)?;
        self.nodes[parent].entries.remove(&name).ok_or_else(|| ErrorKind::NotFound.into())
    }
}

impl Disk for MemoryDisk {
    fn open(&self, path: &Path) -> io::Result<Arc<dyn File>> {
        let state = self.0.lock();
        state.check_descriptors()?;
        Ok(self.handle(&state, state.find(path)?))
    }

    fn create(&self, path: &Path) -> io::Result<Arc<dyn File>> {
        let mut state = self.0.lock();
        state.check_descriptors()?;
        let node = state.find_or_add(path)?;
        state.nodes[node].data.clear();
        Ok(self.handle(&state, node))
    }

    fn open_dir(&self, path: &Path) -> io::Result<Arc<dyn File>> {
        self.open(path)
    }

    fn create_dir(&self, path: &Path) -> io::Result<()> {
        self.0.lock().find_or_add(path).map(drop)
    }

    fn list(&self, path: &Path) -> io::Result<Vec<String>> {
        let state = self.0.lock();
        state.check_descriptors()?;
        Ok(state.nodes[state.find(path)?].entries.keys().cloned().collect())
    }

    fn size(&self, path: &Path) -> io::Result<u64> {
        let state = self.0.lock();
        Ok(state.nodes[state.find(path)?].data.len() as u64)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut state = self.0.lock();
        let (parent, name) = state.parent_and_name(to)?;
        let node = state.unlink(from)?;
        state.nodes[parent].entries.insert(name, node);
        Ok(())
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        self.0.lock().unlink(path).map(drop)
    }

    fn remove_tree(&self, path: &Path) -> io::Result<()> {
        self.remove_file(path)
    }

    fn capacity(&self, _: &Path) -> io::Result<Capacity> {
        let state = self.0.lock();
        let available = state.available();
        Ok(Capacity { total: state.capacity.unwrap_or(available), available })
    }
}

#[derive(Debug)]
struct MemoryFile {
    disk: MemoryDisk,
    node: usize,
    _open: Arc<()>,
}

impl File for MemoryFile {
    fn read_at(&self, position: u64, buffer: &mut [u8], _: Access) -> io::Result<()> {
        let state = self.disk.0.lock();
        let range = position as usize..position as usize + buffer.len();
        let bytes = state.nodes[self.node].data.get(range).ok_or(ErrorKind::UnexpectedEof)?;
        buffer.copy_from_slice(bytes);
        Ok(())
    }

    fn write_at(&self, position: u64, parts: &mut [IoSlice<'_>]) -> io::Result<()> {
        let mut state = self.disk.0.lock();
        let mut outcome = state.begin_operation();
        let mut bytes: Vec<u8> = parts.iter().flat_map(|part| part.iter().copied()).collect();
        if outcome.is_err() {
            bytes.truncate(bytes.len() / 2);
        }
        let largest = state.nodes[self.node].data.len() as u64 + state.available();
        if position + bytes.len() as u64 > largest {
            bytes.truncate(largest.saturating_sub(position) as usize);
            outcome = Err(Errno::NOSPC.into());
        }
        let data = &mut state.nodes[self.node].data;
        let range = position as usize..position as usize + bytes.len();
        data.resize(data.len().max(range.end), 0);
        data[range].copy_from_slice(&bytes);
        outcome
    }

    fn truncate(&self, size: u64) -> io::Result<()> {
        let mut state = self.disk.0.lock();
        state.begin_operation()?;
        state.nodes[self.node].data.resize(size as usize, 0);
        Ok(())
    }

    fn allocate(&self, size: u64) -> io::Result<()> {
        let mut state = self.disk.0.lock();
        let more = size.saturating_sub(state.nodes[self.node].data.len() as u64);
        if more > state.available() {
            return Err(Errno::NOSPC.into());
        }
        state.nodes[self.node].data.extend(std::iter::repeat_n(0, more as usize));
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        let mut state = self.disk.0.lock();
        state.begin_operation()?;
        let node = &mut state.nodes[self.node];
        node.synced_data.clone_from(&node.data);
        node.synced_entries.clone_from(&node.entries);
        Ok(())
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        None
    }
}
