/// A run makes many small terms and a few huge arrays. This reuses freed memory, where the system's allocator returns
/// it and pays a page fault for every page again, and it asks for huge pages.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    bnlang::main()
}
