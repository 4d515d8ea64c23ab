//! A plugin that counts and keeps bytes but runs no kernel, for testing the code above the plugins.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use omp_compiler::{Language, Module, Target};

use super::{Adapter, Command, Context, Description, Memory, NativeKernel, Queue};
use crate::base::error::{Error, Result};

pub const MEMORY_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub struct Mock {
    pub description: Description,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    /// The size of each live allocation.
    pub live: BTreeMap<u64, usize>,
    contents: BTreeMap<u64, Vec<u8>>,
    pub allocations: u64,
    pub compiles: usize,
    pub loads: usize,
    pub commands: usize,
    pub refuses_binaries: bool,
    /// What the next command fails with.
    pub failure: Option<Error>,
    /// How many commands succeed before that.
    pub grace: usize,
}

impl State {
    fn bytes(&mut self, memory: Memory, offset: usize, length: usize) -> &mut [u8] {
        &mut self.contents.get_mut(&memory.0).unwrap()[offset..][..length]
    }
}

impl Mock {
    pub fn gpu(name: &str) -> Self {
        let description = Description {
            barrier_cure: None,
            name: name.into(),
            driver: "mock 1".into(),
            uuid: None,
            is_integrated: false,
            memory_bytes: MEMORY_BYTES as u64,
            max_allocation_bytes: MEMORY_BYTES as u64,
            target: Target::example_gpu(Language::OpenClC),
        };
        Self {
            description,
            state: Arc::default(),
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

impl Adapter for Mock {
    fn description(&self) -> &Description {
        &self.description
    }

    fn open(&self) -> Result<Box<dyn Context>> {
        Ok(Box::new(self.clone()))
    }
}

impl Context for Mock {
    fn create_queue(&self) -> Result<Box<dyn Queue>> {
        Ok(Box::new(self.clone()))
    }

    fn allocate(&self, bytes: usize) -> Result<Memory> {
        let mut state = self.state();
        if state.live.values().sum::<usize>() + bytes > MEMORY_BYTES {
            return Err(Error::new("out of memory").out_of_memory_if(true));
        }
        state.allocations += 1;
        let handle = state.allocations;
        state.live.insert(handle, bytes);
        state.contents.insert(handle, vec![0xCD; bytes]);
        Ok(Memory(handle))
    }

    unsafe fn free(&self, memory: Memory) -> Result<()> {
        self.state().live.remove(&memory.0).expect("a double free");
        Ok(())
    }

    fn options(&self, _: &Module) -> String {
        String::new()
    }

    fn compile(&self, module: &Module) -> Result<(NativeKernel, Option<Vec<u8>>)> {
        self.state().compiles += 1;
        Ok((Box::new(()), Some(format!("{module:?}").into())))
    }

    unsafe fn load(&self, module: &Module, binary: &[u8]) -> Result<NativeKernel> {
        assert_eq!(binary, format!("{module:?}").as_bytes());
        let mut state = self.state();
        if state.refuses_binaries {
            return Err(Error::new("invalid binary"));
        }
        state.loads += 1;
        Ok(Box::new(()))
    }
}

impl Queue for Mock {
    unsafe fn submit(&self, command: Command<'_>) -> Result<()> {
        let mut state = self.state();
        state.commands += 1;
        match state.grace.checked_sub(1) {
            Some(grace) => state.grace = grace,
            None => state.failure.take().map_or(Ok(()), Err)?,
        }
        match command {
            Command::Write {
                memory,
                offset,
                data,
            } => state
                .bytes(memory, offset, data.len())
                .copy_from_slice(data),
            Command::Read {
                memory,
                offset,
                data,
            } => data.copy_from_slice(state.bytes(memory, offset, data.len())),
            Command::Zero {
                memory,
                offset,
                bytes,
            } => state.bytes(memory, offset, bytes).fill(0),
            Command::Launch(_) => {}
        }
        Ok(())
    }

    unsafe fn time(&self, command: Command<'_>) -> Result<Duration> {
        // SAFETY: the mock runs nothing.
        unsafe { self.submit(command) }.map(|()| Duration::ZERO)
    }

    fn wait(&self) -> Result<()> {
        Ok(())
    }
}
