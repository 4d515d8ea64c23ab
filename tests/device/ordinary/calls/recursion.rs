//! Functions that call themselves.

use omp_offload::prelude::*;

use crate::data_support::assert_refused_on_device;

#[declare_target]
fn fibonacci(n: usize) -> u64 {
    if n < 2 {
        n as u64
    } else {
        fibonacci(n - 1) + fibonacci(n - 2)
    }
}

#[declare_target]
fn ackermann(m: u32, n: u32) -> u32 {
    match (m, n) {
        (0, _) => n + 1,
        (_, 0) => ackermann(m - 1, 1),
        _ => ackermann(m - 1, ackermann(m, n - 1)),
    }
}

#[declare_target]
fn is_even(n: usize, steps: &mut u32) -> bool {
    *steps += 1;
    n == 0 || is_odd(n - 1, steps)
}

#[declare_target]
fn is_odd(n: usize, steps: &mut u32) -> bool {
    n != 0 && is_even(n - 1, steps)
}

#[declare_target]
fn queens(row: usize, size: usize, columns: &mut [usize; 8]) -> u32 {
    if row == size {
        return 1;
    }
    let mut ways = 0;
    for column in 0..size {
        let is_attacked = |r: usize| columns[r] == column || columns[r].abs_diff(column) == row - r;
        if (0..row).any(is_attacked) {
            continue;
        }
        columns[row] = column;
        ways += queens(row + 1, size, columns);
    }
    ways
}

#[declare_target]
fn quicksort(items: &mut [u8]) {
    if items.len() < 2 {
        return;
    }
    let (last, mut low) = (items.len() - 1, 0);
    for at in 0..last {
        if items[at] < items[last] {
            items.swap(at, low);
            low += 1;
        }
    }
    items.swap(low, last);
    let (left, right) = items.split_at_mut(low);
    quicksort(left);
    quicksort(&mut right[1..]);
}

/// Each frame has an array, which it lends to the next and reads afterwards.
#[declare_target]
fn determinant(matrix: &[i64], size: usize) -> i64 {
    if size == 1 {
        return matrix[0];
    }
    let (mut minor, mut sum) = ([0; 16], 0);
    for skipped in 0..size {
        let cells = (size..size * size).filter(|at| at % size != skipped);
        cells
            .enumerate()
            .for_each(|(to, from)| minor[to] = matrix[from]);
        let sign = if skipped % 2 == 0 { 1 } else { -1 };
        sum += sign * determinant(&minor, size - 1) * matrix[skipped] + minor[0] / 100;
    }
    sum
}

/// Each frame lends a variable of its own.
#[declare_target]
fn measure(n: usize, size: &mut (usize, f32)) {
    if n > 0 {
        let mut inner = (n, 0.5);
        measure(n / 2, &mut inner);
        measure(n / 3, size);
        *size = (size.0 + inner.0, size.1 + inner.1);
    }
}

#[declare_target]
fn integrate(f: &impl Fn(f64) -> f64, [low, high]: [f64; 2], depth: usize) -> Option<f64> {
    let middle = 0.5 * (low + high);
    if depth == 0 {
        return (middle < 60.0).then(|| f(middle) * (high - low));
    }
    Some(integrate(f, [low, middle], depth - 1)? + integrate(f, [middle, high], depth - 1)?)
}

#[declare_target]
fn subsets(rest: usize, least: usize, chosen: &mut Vec<usize>) -> usize {
    if rest == 0 {
        return chosen.iter().product();
    }
    let each = (least..=rest).map(|part| {
        chosen.push(part);
        let total = subsets(rest - part, part + 1, chosen);
        chosen.pop();
        total
    });
    each.sum()
}

agree! {
    fn two_calls_in_one_expression(n in 0..70_usize) { fibonacci(n % 13) }

    fn a_call_is_an_argument_of_another(n in 0..70_usize) { ackermann(n as u32 % 3, n as u32 % 7) }

    fn functions_call_each_other(n in 0..70_usize) {
        let mut steps = 0;
        (is_even(n, &mut steps) ^ is_odd(n / 3, &mut steps), steps)
    }

    fn a_loop_holds_the_call(n in 0..70_usize) { queens(0, n % 7, &mut [0; 8]) }

    fn slices_shrink(n in 0..70_usize) {
        let mut items: [u8; 20] = std::array::from_fn(|at| (at * n * 37 % 41) as u8);
        quicksort(&mut items);
        items
    }

    fn frames_have_their_own_arrays(n in 0..70_usize) {
        let matrix: [i64; 25] = std::array::from_fn(|at| ((at * at + n) % 7 * 50) as i64 - 120);
        determinant(&matrix, n % 4 + 1)
    }

    fn frames_lend_their_own_variables(n in 0..70_usize) {
        let mut size = (1, 1.0);
        measure(n, &mut size);
        size
    }

    fn a_closure_is_passed_down(n in 0..70_usize) {
        integrate(&|x| x * n as f64, [0.0, n as f64], n % 5)
    }

    fn a_vec_is_passed_down(n in 0..70_usize) { subsets(n % 12, 1, &mut Vec::new()) }
}

#[declare_target]
enum Tree {
    Leaf(i32),
    Pair(Box<Tree>, Box<Tree>),
    Many(Vec<Tree>),
}

impl Tree {
    fn grown(n: i32) -> Self {
        match n % 3 {
            _ if n < 2 => Self::Leaf(n * 5 + 1),
            0 => Self::Many((0..n / 2).map(Self::grown).collect()),
            _ => Self::Pair(Self::grown(n - 1).into(), Self::grown(n / 2).into()),
        }
    }
}

#[declare_target]
impl Tree {
    fn value(&self, x: i32) -> i32 {
        match self {
            Self::Leaf(own) => own * x,
            Self::Pair(left, right) => left.value(x) - right.value(x + 1),
            Self::Many(all) => all.iter().map(|own| own.value(x)).sum(),
        }
    }
}

#[declare_target]
struct Node {
    key: i32,
    children: [Option<Box<Node>>; 2],
}

impl Node {
    fn over(keys: std::ops::Range<i32>) -> Option<Box<Self>> {
        let key = (keys.start + keys.end) / 2;
        let children = || [Self::over(keys.start..key), Self::over(key + 1..keys.end)];
        (!keys.is_empty()).then(|| {
            Self {
                key: key * 3,
                children: children(),
            }
            .into()
        })
    }
}

#[declare_target]
fn depth_of(root: &Node, key: i32) -> Option<u32> {
    let (mut node, mut depth) = (root, 0);
    while node.key != key {
        node = node.children[usize::from(key > node.key)].as_ref()?;
        depth += 1;
    }
    Some(depth)
}

#[test]
#[offload]
fn trees_of_boxes_are_walked() {
    let (trees, root) = (
        Vec::from_iter((0..20).map(Tree::grown)),
        Node::over(0..40).unwrap(),
    );
    let (whole, mut out) = (Tree::grown(11), vec![(0, None); 100]);
    #[target(teams, distribute, parallel_for)]
    for x in 0..100 {
        let value = trees[x % 20].value(x as i32) + whole.value(1);
        out[x] = (value, depth_of(&root, x as i32));
    }
    for x in 0..100 {
        let value = trees[x % 20].value(x as i32) + whole.value(1);
        assert_eq!(out[x], (value, depth_of(&root, x as i32)));
    }
}

#[declare_target]
fn count_down(n: usize) -> usize {
    if n == 0 { 0 } else { 1 + count_down(n - 1) }
}

#[offload]
fn counted(depths: [usize; 3]) -> [usize; 3] {
    let mut out = [0; 3];
    #[target(teams, distribute, parallel_for)]
    for at in 0..3 {
        out[at] = count_down(depths[at]);
    }
    out
}

#[test]
fn past_the_limit_a_device_says_so() {
    assert_eq!(counted([0, 100, 256]), [0, 100, 256]);
    let parts = [
        "at most 256 deep",
        "`count_down`",
        "OMPX_RECURSION_LIMIT",
        "iteration 1",
    ];
    assert_refused_on_device(&parts, || _ = counted([5, 257, 300]));
}

/// Its digits, lowest first.
#[declare_target]
fn factorial(n: u32) -> Vec<u32> {
    if n == 0 {
        return vec![1];
    }
    let (mut digits, mut carry) = (factorial(n - 1), 0);
    for digit in &mut digits {
        let product = *digit * n + carry;
        (*digit, carry) = (product % 10, product / 10);
    }
    while carry > 0 {
        digits.push(carry % 10);
        carry /= 10;
    }
    digits
}

agree! {
    fn a_vec_that_is_only_returned_takes_no_room_on_the_stack(n in 0..40) {
        let digits = factorial(n);
        (digits.len(), digits.iter().sum::<u32>())
    }
}
