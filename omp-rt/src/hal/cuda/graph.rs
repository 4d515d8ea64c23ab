//! Replays a chain of launches as a CUDA graph, which costs the host and the device a third as much.
//!
//! A graph is kept for each sequence of kernels that has come twice. Its arguments change in place.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::{Mutex, PoisonError};

use cudarc::driver::sys;
use omp_compiler::Geometry;

use super::entry::library;
use super::queue::{Stream, pointers};
use super::{CudaKernel, Shared};
use crate::base::error::Result;
use crate::base::memo::Memo;
use crate::hal::{Launch, downcast};

const REMEMBERED: usize = 1024;

/// The edge to a kernel that starts while the one before it runs.
const OVERLAP: sys::CUgraphEdgeData = sys::CUgraphEdgeData {
    from_port: sys::CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC as u8,
    to_port: 0,
    type_: sys::CUgraphDependencyType::CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC as u8,
    reserved: [0; 5],
};

/// Drivers have it from CUDA 12.3 on.
fn has_edge_data() -> bool {
    // SAFETY: the symbol is only looked up.
    library().is_ok_and(|own| unsafe { own.get::<*const ()>("cuGraphAddDependencies_v2") }.is_ok())
}

/// By the identities of the kernels.
pub struct Graphs(Memo<Vec<u64>, Mutex<Option<Graph>>>);

struct Graph {
    source: Shared<sys::CUgraph_st>,
    executable: Shared<sys::CUgraphExec_st>,
    nodes: Vec<Node>,
}

/// With what it launches now.
struct Node {
    handle: Shared<sys::CUgraphNode_st>,
    geometry: Geometry,
    words: Vec<u64>,
}

/// It points into `values`.
fn parameters(launch: &Launch<'_>, values: &mut [*mut c_void]) -> sys::CUDA_KERNEL_NODE_PARAMS {
    let (kernel, Geometry { groups, group_size }) =
        (downcast::<CudaKernel>(launch.kernel), launch.geometry);
    sys::CUDA_KERNEL_NODE_PARAMS {
        func: kernel.function.0,
        gridDimX: groups[0],
        gridDimY: groups[1],
        gridDimZ: groups[2],
        blockDimX: group_size[0],
        blockDimY: group_size[1],
        blockDimZ: group_size[2],
        sharedMemBytes: kernel.local_bytes,
        kernelParams: values.as_mut_ptr(),
        extra: null_mut(),
        kern: null_mut(),
        ctx: null_mut(),
    }
}

impl Graphs {
    pub fn new() -> Self {
        Self(Memo::new(REMEMBERED))
    }

    /// Says whether it has started the launches. After an error, none has started.
    ///
    /// # Safety
    /// As for each launch in [`Queue::submit`](crate::hal::Queue::submit). The context is current.
    pub unsafe fn replay(&self, stream: Stream, launches: &[Launch<'_>]) -> Result<bool> {
        if (launches.iter()).any(|own| downcast::<CudaKernel>(own.kernel).is_cooperative) {
            return Ok(false);
        }
        let identity = |launch: &Launch<'_>| downcast::<CudaKernel>(launch.kernel).identity;
        let key = Vec::from_iter(launches.iter().map(identity));
        let Some(entry) = self.0.get(&key) else {
            return (self.0.get_or_make(key, || Ok(Mutex::new(None)))).map(|_| false);
        };
        let mut entry = entry.lock().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the caller's promise. The graph is of these kernels, and has just got these arguments.
        unsafe {
            let graph = match &mut *entry {
                Some(graph) => graph,
                None => entry.insert(Graph::new(launches)?),
            };
            graph.update(launches)?;
            call!(cuGraphLaunch(graph.executable.0, stream.raw())).map(|()| true)
        }
    }
}

impl Graph {
    /// # Safety
    /// The launches have their kernels' arguments, and a context is current.
    unsafe fn new(launches: &[Launch<'_>]) -> Result<Self> {
        let mut graph = Self {
            source: Shared(null_mut()),
            executable: Shared(null_mut()),
            nodes: Vec::new(),
        };
        // SAFETY: each output is writable, and the driver reads the values only during the calls.
        unsafe {
            call!(cuGraphCreate(&raw mut graph.source.0, 0))?;
            for launch in launches {
                let (mut handle, mut values) = (null_mut(), pointers(launch.arguments));
                let mut earlier = graph.nodes.last().map(|node| node.handle.0);
                let overlaps =
                    downcast::<CudaKernel>(launch.kernel).waits_by_itself && has_edge_data();
                let overlapped = earlier.take_if(|_| overlaps);
                call!(cuGraphAddKernelNode_v2(
                    &raw mut handle,
                    graph.source.0,
                    earlier
                        .as_ref()
                        .map_or(std::ptr::null(), std::ptr::from_ref),
                    usize::from(earlier.is_some()),
                    &parameters(launch, &mut values)
                ))?;
                if let Some(earlier) = overlapped {
                    call!(cuGraphAddDependencies_v2(
                        graph.source.0,
                        &earlier,
                        &handle,
                        &OVERLAP,
                        1
                    ))?;
                }
                graph.nodes.push(Node {
                    handle: Shared(handle),
                    geometry: launch.geometry,
                    words: launch.words().collect(),
                });
            }
            call!(cuGraphInstantiateWithFlags(
                &raw mut graph.executable.0,
                graph.source.0,
                0
            ))?;
        }
        Ok(graph)
    }

    /// Replays that have been started keep their arguments.
    ///
    /// # Safety
    /// As for [`Self::new`], and the launches are of the graph's kernels.
    unsafe fn update(&mut self, launches: &[Launch<'_>]) -> Result<()> {
        for (node, launch) in self.nodes.iter_mut().zip(launches) {
            if node.geometry == launch.geometry && launch.words().eq(node.words.iter().copied()) {
                continue;
            }
            let mut values = pointers(launch.arguments);
            // SAFETY: the node is this graph's, and the driver reads the values only during the call.
            unsafe {
                call!(cuGraphExecKernelNodeSetParams_v2(
                    self.executable.0,
                    node.handle.0,
                    &parameters(launch, &mut values)
                ))
            }?;
            node.geometry = launch.geometry;
            node.words.clear();
            node.words.extend(launch.words());
        }
        Ok(())
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: this is the only owner. The driver frees a running graph after its end, and
        // refuses a null one.
        unsafe {
            let _ = call!(cuGraphExecDestroy(self.executable.0));
            let _ = call!(cuGraphDestroy(self.source.0));
        }
    }
}
