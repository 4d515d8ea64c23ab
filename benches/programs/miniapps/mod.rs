//! Small applications, as a scientist would write them. The regions and the loops round them are
//! what is measured, so they keep their spelling.

mod chains;
mod grids;
mod layers;
mod particles;
mod tables;

use crate::support::Workload;

pub const WORKLOADS: &[&[Workload]] = &[
    chains::WORKLOADS,
    grids::WORKLOADS,
    layers::WORKLOADS,
    particles::WORKLOADS,
    tables::WORKLOADS,
];
