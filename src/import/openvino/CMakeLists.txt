find_package(pugixml REQUIRED)
forerun_part(openvino COLD FOLDERS ops LINK pugixml::pugixml)
