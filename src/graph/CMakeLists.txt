forerun_part(graph FOLDERS ops)
