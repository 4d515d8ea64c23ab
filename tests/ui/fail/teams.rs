use omp_offload::prelude::*;

#[offload]
fn barriers(a: &mut [u32]) {
    #[target(teams, distribute, parallel_for)]
    for i in 0..8 {
        a[i] = 0;
        barrier!();
    }
    #[target(parallel)]
    {
        a[omp_get_thread_num()] = 0;
        #[omp(single)]
        {
            #[omp(for)]
            for i in 0..8 {
                a[i] = 0;
            }
        }
    }
    #[target(teams, distribute)]
    for i in 0..8 {
        #[omp(critical)]
        if a[i] == 0 {
            continue;
        }
    }
}

#[offload]
fn clauses(a: &mut [u32]) -> u32 {
    let mut sum = 0;
    #[target(teams)]
    {
        a[0] = 0;
        #[omp(distribute, parallel_for, reduction(+: sum))]
        for i in 0..8 {
            sum += i;
        }
    }
    #[target(teams)]
    for i in 0..8 {
        a[i] += 1;
    }
    #[target(teams, distribute, schedule(static))]
    for i in 0..8 {
        a[i] = 0;
    }
    #[target(teams, distribute, dist_schedule(dynamic))]
    for i in 0..8 {
        a[i] = 0;
    }
    #[target(teams)]
    {
        #[omp(allocate(local))]
        let tile = [0; 8];
        a[0] = tile[0];
    }
    #[target(parallel)]
    {
        a[0] = 0;
        #[omp(section)]
        {}
    }
    #[omp(parallel)]
    {
        let mut own = 0;
        #[omp(for, reduction(+: own))]
        for i in 0..8 {
            own += i;
        }
        sum += own;
    }
    #[omp(parallel_for)]
    for i in 0..8 {
        if omp_get_thread_num() == i {
            break;
        }
    }
    #[target(simd, simdlen(0))]
    for i in 0..8 {
        a[i] = 0;
    }
    #[target(parallel_for, shared(a))]
    for i in 0..8 {
        a[i] = 0;
    }
    sum
}

#[offload]
fn block_with_a_value(a: &[u32]) {
    let _first = #[target(teams)]
    {
        a[0]
    };
}

fn main() {}
