//! Compares two lists of handles, row by row.

/// The ascending rows in which two lists differ, including the rows that only one of them has.
pub(super) fn differing_rows(a: &[u64], b: &[u64]) -> Vec<u32> {
    // A block is small enough that most have no difference even under churn, and is tested without a branch.
    const BLOCK: usize = 8;
    let common = a.len().min(b.len());
    let (a_blocks, _) = a[..common].as_chunks::<BLOCK>();
    let (b_blocks, _) = b[..common].as_chunks::<BLOCK>();
    let mut rows = Vec::new();
    for (first, (a, b)) in (0..).step_by(BLOCK).zip(a_blocks.iter().zip(b_blocks)) {
        if a.iter().zip(b).fold(0, |bits, (a, b)| bits | (a ^ b)) != 0 {
            // One bit for each row of the block that differs.
            let mut differing =
                (0..BLOCK).fold(0_u32, |mask, at| mask | u32::from(a[at] != b[at]) << at);
            while differing != 0 {
                rows.push(first + differing.trailing_zeros());
                differing &= differing - 1;
            }
        }
    }
    let after_last_block = common - common % BLOCK..common;
    rows.extend(
        after_last_block
            .filter(|&row| a[row] != b[row])
            .map(|row| row as u32),
    );
    rows.extend(common as u32..a.len().max(b.len()) as u32);
    rows
}
