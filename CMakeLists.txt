cmake_minimum_required(VERSION 3.24)
project(ssdtwin LANGUAGES C)

option(SSDTWIN_STRICT "Treat warnings as errors" OFF)
set(SSDTWIN_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
find_package(Threads REQUIRED)

if(SSDTWIN_SANITIZE)
  add_compile_options(-fsanitize=${SSDTWIN_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -g -O1)
  add_link_options(-fsanitize=${SSDTWIN_SANITIZE})
elseif(CMAKE_BUILD_TYPE STREQUAL "Release")
  # The hot paths cross files, so they depend on inlining at link time. Their entry points are marked `flatten`,
  # and the large or rare branches of those `noinline`.
  include(CheckIPOSupported)
  check_ipo_supported(RESULT CMAKE_INTERPROCEDURAL_OPTIMIZATION)
endif()

add_library(project_flags INTERFACE)
# Fused multiply-adds would make results differ between processors.
target_compile_options(project_flags INTERFACE -Wall -Wextra -Wshadow -ffp-contract=off
                       $<$<BOOL:${SSDTWIN_STRICT}>:-Werror>)
# Otherwise GCC on x86 clears each request's records with `rep stos`, whose start-up takes a tenth of a replay.
include(CheckCCompilerFlag)
set(clear_with_vectors -mmemset-strategy=vector_loop:256:noalign,libcall:-1:noalign)
check_c_compiler_flag(${clear_with_vectors} CAN_CLEAR_WITH_VECTORS)
if(CAN_CLEAR_WITH_VECTORS)
  target_compile_options(project_flags INTERFACE ${clear_with_vectors})
endif()

# The model copies fields that it has just written, and one wide load of two recent stores stalls the processor.
target_compile_options(project_flags INTERFACE -fno-tree-slp-vectorize)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS
     common/*.c device_models/*.c traces/*.c simulator/*.c engine/*.c workloads/*.c validation/*.c)
add_library(core OBJECT ${sources})
target_include_directories(core PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_definitions(core PUBLIC _GNU_SOURCE)
target_link_libraries(core PUBLIC Threads::Threads m ${CMAKE_DL_LIBS} PRIVATE project_flags)

if(SKBUILD)
  # What Python sees. These headers hold only declarations, each after those that it needs.
  set(bound_headers
      common/csrc/error.h
      common/csrc/file_flags.h
      common/csrc/histogram.h
      common/csrc/job.h
      common/csrc/request.h
      common/csrc/work.h
      device_models/csrc/device.h
      device_models/csrc/zones.h
      device_models/csrc/controller/config.h
      device_models/include/ssdtwin_policy.h
      device_models/csrc/flash/flash.h
      device_models/csrc/flash/activity.h
      device_models/csrc/flash/contents.h
      device_models/csrc/flash/long_run/long_run.h
      device_models/csrc/flash/zoned/zoned.h
      device_models/csrc/disk/disk.h
      traces/csrc/formats/line_layout.h
      traces/csrc/source.h
      traces/csrc/reader.h
      traces/csrc/blktrace_writer.h
      traces/csrc/describing/workload.h
      traces/csrc/writing/trace_writer.h
      simulator/csrc/statistics.h
      simulator/csrc/drivers.h
      simulator/csrc/streams.h
      simulator/csrc/host_port.h
      simulator/csrc/pattern_timer.h
      simulator/csrc/seam/backends.h
      simulator/csrc/seam/physical/direct_io.h
      simulator/csrc/real_device.h
      simulator/csrc/emulator/live_drive.h
      simulator/csrc/emulator/timing.h
      simulator/csrc/emulator/fuse/folder_server.h
      simulator/csrc/emulator/nbd/nbd_server.h
      simulator/csrc/emulator/nbd/timing_client.h
      engine/csrc/value_type.h
      engine/csrc/storage/table.h
      engine/csrc/plan.h
      engine/csrc/query.h
      engine/csrc/spill/allocation.h
      workloads/csrc/synthetic.h
      workloads/csrc/fio_job.h
      workloads/csrc/fio_zones.h
      workloads/csrc/range_set.h
      workloads/csrc/address_map.h
      workloads/csrc/trace_pacer.h
      workloads/csrc/first_reads.h
      workloads/csrc/first_zones.h
      workloads/csrc/mqsim_flow.h
      validation/csrc/pair_timer.h)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  add_custom_command(
    OUTPUT ${PROJECT_BINARY_DIR}/_native.c
    COMMAND Python::Interpreter common/csrc/generate_binding.py ${PROJECT_BINARY_DIR}/_native.c ${bound_headers}
    DEPENDS common/csrc/generate_binding.py ${bound_headers}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  python_add_library(_native MODULE WITH_SOABI ${PROJECT_BINARY_DIR}/_native.c)
  target_link_libraries(_native PRIVATE core)
  install(TARGETS _native DESTINATION ssdtwin)
else()
  enable_testing()
  file(GLOB test_sources CONFIGURE_DEPENDS tests/c/test_*.c)
  foreach(source ${test_sources})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE core project_flags)
    add_test(NAME ${name} COMMAND ${name})
  endforeach()
  # tests/fuzz.py asks for the program; otherwise it is only compiled, for the linter.
  if(SSDTWIN_SANITIZE MATCHES "fuzzer")
    file(GLOB reader_sources CONFIGURE_DEPENDS common/csrc/*.c traces/csrc/*.c traces/csrc/formats/*.c)
    list(FILTER reader_sources EXCLUDE REGEX "blktrace_writer")
    add_executable(fuzz_readers tests/c/fuzz_readers.c ${reader_sources})
    target_link_options(fuzz_readers PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz_readers OBJECT tests/c/fuzz_readers.c)
  endif()
  target_include_directories(fuzz_readers PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_definitions(fuzz_readers PRIVATE _GNU_SOURCE)
  target_link_libraries(fuzz_readers PRIVATE project_flags m)
  # tests/test_faults.py builds its own copy; this one is for the compiler's and the linter's checks.
  add_library(faults OBJECT tests/c/faults.c)
  target_compile_definitions(faults PRIVATE _GNU_SOURCE)
  target_link_libraries(faults PRIVATE project_flags)
  # Likewise: ssdtwin compiles a policy when it is used.
  file(GLOB policy_sources CONFIGURE_DEPENDS src/ssdtwin/commands/policy/examples/*.c benchmarks/*.c)
  add_library(example_policies OBJECT ${policy_sources})
  target_include_directories(example_policies PRIVATE device_models/include)
  target_link_libraries(example_policies PRIVATE project_flags)
endif()
