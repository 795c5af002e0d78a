forerun_part(graph)
