fn main() {
    pipe_fingerprint::export();
}
