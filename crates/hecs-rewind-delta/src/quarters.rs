//! What the kernels with vectors of 16 bytes share. They take a block in four quarters.

/// For each mask of four words, the shuffle of bytes that moves its set words to the front.
pub(crate) static SET_WORDS_FIRST: [[u8; 16]; 16] = {
    let mut table = [[0; 16]; 16];
    let mut mask = 0;
    while mask < 16 {
        // Both count bytes. Byte `from` belongs to word `from / 4`.
        let mut from = 0;
        let mut to = 0;
        while from < 16 {
            if mask >> (from / 4) & 1 == 1 {
                table[mask][to] = from;
                to += 1;
            }
            from += 1;
        }
        mask += 1;
    }
    table
};
