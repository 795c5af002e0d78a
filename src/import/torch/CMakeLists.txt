find_package(nlohmann_json REQUIRED)
forerun_part(import_torch COLD LINK nlohmann_json::nlohmann_json)
