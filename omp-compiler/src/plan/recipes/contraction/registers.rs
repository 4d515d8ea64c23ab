//! Keeps a GPU tile from spilling, on a device whose threads have few registers.

use crate::Target;
use crate::transform::parameters::contraction::{GROUP_WIDTH, GpuTile, Operand};

impl GpuTile {
    /// This tile, unless a smaller one should take its place. Each result keeps `state_bytes`.
    pub(super) fn within_registers(
        self,
        target: &Target,
        operands: &[Operand],
        state_bytes: u32,
    ) -> Option<Self> {
        let Some(registers) = target.tuning.registers_per_thread else {
            return Some(self);
        };
        let [rows, columns] = self.thread;
        let streamed = operands.iter().map(|operand| {
            // The fragment in use, and this thread's share of the next slab.
            let fragment = (rows + columns) / 2 * operand.stream.scalar.bytes();
            let share = self.local_bytes(operand) / 2 / self.threads();
            // Elements that are fetched one by one have an address each.
            fragment + share * if operand.is_aligned { 1 } else { 2 }
        });
        let bytes = rows * columns * state_bytes + streamed.sum::<u32>();
        let is_smallest = self.thread == [GROUP_WIDTH; 2] && self.k <= 8;
        // A driver's compiler needs about half of them for addresses and its own ends.
        (bytes <= 4 * registers / 2 || is_smallest).then_some(Self {
            groups_per_unit: Some(1),
            ..self
        })
    }
}
