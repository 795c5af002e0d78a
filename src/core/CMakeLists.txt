find_package(Threads REQUIRED)
forerun_part(core LINK Threads::Threads)
