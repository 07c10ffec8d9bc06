use crate::project::{Project, tree};

/// The engine's tests interrupt a built-in, and each stage's tests its own arithmetic.
#[test]
fn a_built_in_gives_the_same_bytes_for_the_same_key_at_any_j() {
    let project = Project::new(
        r#"
stages:
  a: {uses: simulate, matrix: {shape: [pulse, ringdown]}, with: {waveform: $shape, count: 40}}
  b: {uses: preprocess, inputs: {signals: a}, with: {steps: [normalize], holdout: 10}}
"#,
    );
    let [one, five] = ["-j 1 --cache one", "-j 5 --cache five"].map(|options| project.run(options));
    assert_eq!(five.ran().len(), 4);
    for job in one.ran() {
        assert_eq!(one.field(&job, "key"), five.field(&job, "key"));
        assert!(tree(&one.path(&job, "")) == tree(&five.path(&job, "")), "{job}");
    }
}
