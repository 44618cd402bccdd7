# The sources of weft-cc, by stage. A file depends only on files that are listed after it.
set(wrapper_sources
  # Plans the compiler's jobs and runs them.
  main.c driver.c option_checks.c gcc_jobs.c clang_jobs.c job_plan.c compile_job.c link_job.c process.c
  # Rewrites the assembly of one source file.
  compiler_report.c rewriter.c call_rewriter.c safety_checks.c stack_probe_bugs.c linkage.c branch_relaxation.c
  # Bounds the frame of one function.
  frame_analysis.c abstract_state.c flow_graph.c
  # Describes each CPU, and decodes its instructions.
  cpu.c cpu_x86_64.c cpu_aarch64.c cpu_riscv64.c decoder.c
  # Parsers and utilities.
  gcc_rtl.c statement.c symbol_table.c arguments.c text.c)
list(TRANSFORM wrapper_sources PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
