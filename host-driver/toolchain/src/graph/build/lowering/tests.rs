use super::*;

/// The word that each word of the stream comes from, as AM025 says that a channel walks.
fn walk(lowered: &Lowered) -> Vec<Option<usize>> {
    let mut words = Vec::new();
    for Piece { descriptor, runs } in lowered.pieces() {
        assert!(runs <= MAX_RUNS && descriptor.encode(lowered.kind).is_ok(), "{descriptor}");
        for run in 0..runs {
            let Iteration { step, wrap, .. } = descriptor.iteration;
            let base = descriptor.address as usize / WORD + run % usize::from(wrap) * step as usize;
            words.extend((0..descriptor.length as usize).map(|mut rest| {
                descriptor.used_dimensions().iter().try_fold(base, |word, dimension| {
                    let count = if dimension.wrap == 0 { 1 << 40 } else { dimension.wrap as usize };
                    let [before, after] =
                        [dimension.zeros_before, dimension.zeros_after].map(usize::from);
                    let index = (rest % (before + count + after)).checked_sub(before)?;
                    rest /= before + count + after;
                    (index < count).then(|| word + index * dimension.step as usize)
                })
            }));
        }
    }
    words
}

fn agrees(pattern: &Pattern, lowered: &Lowered) -> bool {
    let words = pattern.offsets().step_by(WORD).map(|offset| offset.map(|offset| offset / WORD));
    words.eq(walk(lowered))
}

#[test]
fn descriptors_walk_as_their_pattern_does() {
    let mut random = fastrand::Rng::with_seed(8);
    let (mut split, mut padded) = (0, 0);
    for _ in 0..1500 {
        let kind = TileKind::ALL[random.usize(..3)];
        let axes: Vec<_> = (0..random.usize(..6))
            .map(|_| {
                let count = random.choice([1, 2, 2, 3, 3, 4, 5, 65, 257, 300, 1031, 2048]).unwrap();
                (count, WORD * random.choice([0, 1, 2, 3, 6, 64, 8193, 1 << 21]).unwrap())
            })
            .collect();
        let element = WORD * random.choice([1, 1, 2, 3, 256, 16400]).unwrap();
        let Ok(mut pattern) = Pattern::strided(WORD * random.usize(..9), &axes, element) else {
            continue;
        };
        let pads = kind == TileKind::Memory && !axes.is_empty() && random.bool();
        if pads {
            let axis = random.usize(..axes.len());
            let Ok(padded) = pattern.pad(axis, random.usize(..3), random.usize(..3)) else {
                continue;
            };
            pattern = padded;
        }
        let room = kind.select(usize::MAX, 1 << 21, 1 << 16);
        if pattern.bytes() > 1 << 18 || pattern.end() > room {
            continue;
        }
        match lower(&pattern, kind, true, "it") {
            Ok(lowered) => {
                assert!(agrees(&pattern, &lowered), "{pattern:?} as {lowered:?}");
                split += usize::from(lowered.count() > 1);
                padded += usize::from(pads);
            }
            Err(GraphError::Shortage(shortage)) if pads => {
                assert!(shortage.needed > shortage.available, "{pattern:?}");
            }
            Err(error) => panic!("{pattern:?}: {error}"),
        }
    }
    assert!(split > 50 && padded > 20, "{split} were split, and {padded} padded");
}

#[test]
fn a_descriptor_holds_as_much_as_it_can() -> Result<()> {
    let count = |pattern: &Pattern, kind| {
        let lowered = lower(pattern, kind, true, "it").unwrap();
        assert!(agrees(pattern, &lowered));
        lowered.count()
    };
    let tiled = Pattern::new(&[64, 96], 1)?.tile(&[4, 8])?;
    assert_eq!(TileKind::ALL.map(|kind| count(&tiled, kind)), [1, 1, 16]);
    // Rows of 1280 words pass the wrap field, and are factored.
    let left = Pattern::new(&[20, 2000], 4)?.slice(1, 0..1280)?;
    assert_eq!(count(&left, TileKind::Interface), 1);
    // A prime cannot be, so each row is an iteration.
    let prime = Pattern::new(&[100, 2000], 4)?.slice(1, 0..1031)?;
    assert_eq!(count(&prime, TileKind::Interface), 2);
    assert_eq!(count(&tiled.repeat(0, 20)?, TileKind::Interface), 2);
    let framed = Pattern::new(&[6, 10], 2)?.pad(0, 1, 1)?.pad(1, 2, 4)?;
    assert_eq!(count(&framed, TileKind::Memory), 1);
    Ok(())
}
