fn main() -> std::process::ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    glibc::give_freed_memory_back();
    driftd::cli::main()
}

/// Left to itself, glibc keeps nearly all that a large scan has freed, and a daemon stays at its peak for good.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod glibc {
    use std::ffi::c_int;
    use std::time::Duration;

    const M_TRIM_THRESHOLD: c_int = -1;
    const M_MMAP_THRESHOLD: c_int = -3;
    /// In bytes. A larger block, such as the text of a plan, goes back as soon as it is freed.
    const LARGEST_KEPT: c_int = 1 << 20;
    const INTERVAL: Duration = Duration::from_secs(5);

    #[expect(unsafe_code, reason = "only glibc can do this, and neither function takes a pointer")]
    unsafe extern "C" {
        safe fn mallopt(parameter: c_int, value: c_int) -> c_int;
        safe fn malloc_trim(pad: usize) -> c_int;
    }

    /// To be called before any other thread starts.
    pub fn give_freed_memory_back() {
        mallopt(M_MMAP_THRESHOLD, LARGEST_KEPT);
        mallopt(M_TRIM_THRESHOLD, LARGEST_KEPT);
        // Without the thread, driftd only keeps more memory.
        _ = std::thread::Builder::new().name("trim".into()).spawn(|| {
            loop {
                std::thread::sleep(INTERVAL);
                malloc_trim(0);
            }
        });
    }
}
