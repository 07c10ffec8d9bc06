use super::*;
use pipe_api::testing::Bench;
use pipe_vectors::sums::squared_distance;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use std::{collections::BTreeMap, path::Path};

/// Sums every distance, and sorts them.
fn exhaustive(query: &Query) -> Found {
    let nearest = |(point, row): (usize, &&[f32])| {
        let others = query.to.rows.iter().enumerate();
        let others = others.filter(|&(other, _)| other != point || !ptr::eq(query.from, query.to));
        let squares = others.map(|(index, other)| (index, squared_distance(row, other)));
        let mut all: Vec<_> = squares
            .filter(|&(_, square)| !query.rank.leaves_out(square))
            .map(|(index, square)| Neighbour { key: query.key(point, index, square), index })
            .filter(|it| it.key.is_finite())
            .collect();
        all.sort_by(|a, b| a.key.total_cmp(&b.key));
        all.truncate(query.wanted);
        all
    };
    query.from.rows.iter().enumerate().map(nearest).collect()
}

#[test]
fn neighbours_are_exact_at_any_scale_and_among_equal_signals() {
    let (mut rng, inputs, nowhere) = (ChaCha8Rng::seed_from_u64(0), BTreeMap::new(), Path::new(""));
    let cases = [(1.0, 0.0), (1e-4, 1.0), (0.03, 1.0), (1e-21, 0.0), (1e30, 0.0), (0.0, 0.0)];
    for (case, (scale, offset)) in cases.into_iter().cycle().take(12).enumerate() {
        let bench = Bench { cores: 1 + case % 3, ..Bench::default() };
        let job = &Job::new(nowhere, nowhere, nowhere, &inputs, &bench);
        let (size, counts) = (rng.random_range(1..300), [[1, 3], [290, 530]][case / 6]);
        let values = counts.map(|count| {
            let mut value = |at: usize| {
                // Two clusters, so that the centre is far from every signal.
                let cluster = if (at / size).is_multiple_of(2) { offset } else { -offset };
                let noise = scale * rng.random_range(-1.0..1f32);
                if (at / size).is_multiple_of(3) { 0.0 } else { cluster + noise }
            };
            Vec::from_iter((0..count * size).map(&mut value))
        });
        let rows = values.each_ref().map(|values| Vec::from_iter(values.chunks(size)));
        let centre = mean_signal(&rows[0]);
        let [a, b] = &rows.each_ref().map(|rows| Points::new(job, rows, &centre));
        let radii = Vec::from_iter(a.norms.iter().map(|norm| match rng.random_bool(0.5) {
            true => norm * norm * rng.random_range(0.0..2.0),
            false => f64::NEG_INFINITY,
        }));

        let within = Query::within(b, rng.random_range(1..130));
        let between = [
            (a, b, Rank::Square, 5),
            (b, a, Rank::Relative, 1),
            (a, b, Rank::RelativeToDifferent, 2),
            (b, a, Rank::BeyondBall(&radii), 1),
        ]
        .map(|(from, to, rank, wanted)| Query { from, to, rank, wanted });
        assert!(search(job, [within], |_| Ok(())).unwrap() == [exhaustive(&within)], "{case}");
        let found = search(job, between, |_| Ok(())).unwrap();
        assert!(found == between.each_ref().map(exhaustive), "case {case}");
    }
}
