find_package(pugixml REQUIRED)
forerun_part(openvino COLD LINK pugixml::pugixml)
