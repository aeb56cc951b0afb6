# Keeps device code from getting lost in a CMake build. See docs/build-systems.md.
include_guard(GLOBAL)
cmake_policy(VERSION 3.17...3.25)

find_program(FATBUNDLE_EXECUTABLE fatbundle DOC "The fatbundle program" REQUIRED)

# Appends the option to the list, once for each target or file that follows.
function(_fatbundle_add_files variable option)
  foreach(input IN LISTS ARGN)
    if(TARGET "${input}")
      set(input "$<TARGET_FILE:${input}>")
    else()
      get_filename_component(input "${input}" ABSOLUTE)
    endif()
    list(APPEND ${variable} "${option}=${input}")
  endforeach()
  set(${variable} "${${variable}}" PARENT_SCOPE)
endfunction()

# Joins the words that follow as a shell would read them.
function(_fatbundle_quote variable)
  set(command "")
  foreach(word IN LISTS ARGN)
    string(REPLACE "'" "'\"'\"'" word "${word}")
    string(APPEND command "'${word}' ")
  endforeach()
  set(${variable} "${command}" PARENT_SCOPE)
endfunction()

# fatbundle_verify(<target> [STRICT] [FINISHED] [AGAINST <target or file>...] [WITH <target or file>...]
#                  [REQUIRE_TARGETS <pattern>...] [RUNS_ON <gpu>...] [CUDA_DRIVER <version>]
#                  [IGNORE_KERNELS <pattern>...] [BASELINE <file>])
#
# Checks the target after each link, and fails the build when kernels were lost or a GPU gets none.
function(fatbundle_verify target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "STRICT;FINISHED" "CUDA_DRIVER;BASELINE"
                        "AGAINST;WITH;REQUIRE_TARGETS;RUNS_ON;IGNORE_KERNELS")
  # An empty variable must not turn a check off.
  if(arg_UNPARSED_ARGUMENTS OR "RUNS_ON" IN_LIST arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "fatbundle_verify: unknown or empty arguments "
                        "${arg_UNPARSED_ARGUMENTS} ${arg_KEYWORDS_MISSING_VALUES}")
  endif()
  set(options "")
  if(arg_STRICT)
    list(APPEND options --strict)
  endif()
  if(arg_FINISHED)
    list(APPEND options --finished)
  endif()
  if(arg_BASELINE)
    get_filename_component(baseline "${arg_BASELINE}" ABSOLUTE)
    list(APPEND options "--baseline=${baseline}")
    set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS "${baseline}")
  endif()
  _fatbundle_add_files(options --against ${arg_AGAINST})
  _fatbundle_add_files(options --with ${arg_WITH})
  list(TRANSFORM arg_REQUIRE_TARGETS PREPEND --require-target=)
  list(TRANSFORM arg_RUNS_ON PREPEND --runs-on=)
  list(TRANSFORM arg_CUDA_DRIVER PREPEND --cuda-driver=)
  list(TRANSFORM arg_IGNORE_KERNELS PREPEND --ignore-kernel=)
  list(APPEND options ${arg_REQUIRE_TARGETS} ${arg_RUNS_ON} ${arg_CUDA_DRIVER} ${arg_IGNORE_KERNELS})
  add_custom_command(
    TARGET ${target} POST_BUILD
    COMMAND "${FATBUNDLE_EXECUTABLE}" verify "$<TARGET_FILE:${target}>" ${options}
    COMMENT "Verifying the device code of ${target}"
    VERBATIM)
endfunction()

# fatbundle_finish_library(<target> [COMPILER <program>] [OPTIONS <flag>...] [WITH <target or file>...])
#
# Makes a static library fit for any linker. Each device link uses the build's compiler for that language, unless
# another is named. WITH names the libraries whose device functions it calls.
function(fatbundle_finish_library target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "COMPILER" "OPTIONS;WITH")
  get_target_property(type ${target} TYPE)
  if(arg_UNPARSED_ARGUMENTS OR NOT type STREQUAL "STATIC_LIBRARY")
    message(FATAL_ERROR "fatbundle_finish_library takes a static library, COMPILER, OPTIONS and WITH")
  endif()
  set(options "")
  set(compilers "")
  _fatbundle_add_files(options --with ${arg_WITH})
  if(arg_COMPILER)
    _fatbundle_quote(command "${arg_COMPILER}" ${arg_OPTIONS})
    list(APPEND options "--compiler=${command}")
  endif()
  foreach(pair FATBUNDLE_CXX=C FATBUNDLE_CXX=CXX HIPCXX=CXX HIPCXX=HIP CUDACXX=CUDA)
    string(REGEX MATCH "^[^=]*" variable "${pair}")
    string(REGEX MATCH "[^=]*$" language "${pair}")
    set(words "${CMAKE_${language}_COMPILER}")
    if(language STREQUAL "CUDA" AND CMAKE_CUDA_HOST_COMPILER AND CMAKE_CUDA_COMPILER_ID STREQUAL "NVIDIA")
      list(APPEND words "-ccbin=${CMAKE_CUDA_HOST_COMPILER}")
    endif()
    # Of two settings of one variable, the later counts.
    if(CMAKE_${language}_COMPILER)
      _fatbundle_quote(command ${words} ${arg_OPTIONS})
      list(APPEND compilers "${variable}=${command}")
    endif()
  endforeach()
  add_custom_command(
    TARGET ${target} POST_BUILD
    COMMAND "${CMAKE_COMMAND}" -E env ${compilers} "${FATBUNDLE_EXECUTABLE}" repair "$<TARGET_FILE:${target}>"
            ${options} -o "$<TARGET_FILE:${target}>"
    COMMENT "Linking the device code of ${target}"
    VERBATIM)
endfunction()
