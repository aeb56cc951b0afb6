# Keeps device code from getting lost in a CMake build. See docs/build-systems.md.
include_guard(GLOBAL)

find_program(FATBUNDLE_EXECUTABLE fatbundle DOC "The fatbundle program" REQUIRED)

# fatbundle_verify(<target> [STRICT] [AGAINST <target or file>...] [WITH <target or file>...]
#                  [REQUIRE_TARGETS <pattern>...])
#
# Checks the target after each link, and fails the build when kernels were lost.
function(fatbundle_verify target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "STRICT" "" "AGAINST;WITH;REQUIRE_TARGETS")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "fatbundle_verify: unknown arguments ${arg_UNPARSED_ARGUMENTS}")
  endif()
  set(options "")
  if(arg_STRICT)
    list(APPEND options --strict)
  endif()
  foreach(keyword AGAINST WITH)
    string(TOLOWER "--${keyword}" option)
    foreach(input IN LISTS arg_${keyword})
      if(TARGET "${input}")
        set(input "$<TARGET_FILE:${input}>")
      else()
        get_filename_component(input "${input}" ABSOLUTE)
      endif()
      list(APPEND options "${option}=${input}")
    endforeach()
  endforeach()
  foreach(pattern IN LISTS arg_REQUIRE_TARGETS)
    list(APPEND options "--require-target=${pattern}")
  endforeach()
  add_custom_command(
    TARGET ${target} POST_BUILD
    COMMAND "${FATBUNDLE_EXECUTABLE}" verify "$<TARGET_FILE:${target}>" ${options}
    COMMENT "Verifying the device code of ${target}"
    VERBATIM)
endfunction()

# fatbundle_finish_library(<target> [COMPILER <program>] [OPTIONS <flag>...])
#
# Makes a static library fit for any linker. The device link uses the C++ compiler, unless another is named.
function(fatbundle_finish_library target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "COMPILER" "OPTIONS")
  get_target_property(type ${target} TYPE)
  if(arg_UNPARSED_ARGUMENTS OR NOT type STREQUAL "STATIC_LIBRARY")
    message(FATAL_ERROR "fatbundle_finish_library takes a static library, COMPILER and OPTIONS")
  endif()
  if(NOT arg_COMPILER AND CMAKE_CXX_COMPILER)
    set(arg_COMPILER "${CMAKE_CXX_COMPILER}")
  elseif(NOT arg_COMPILER)
    set(arg_COMPILER "${CMAKE_C_COMPILER}")
  endif()
  set(command "")
  foreach(word IN LISTS arg_COMPILER arg_OPTIONS)
    string(REPLACE "'" "'\"'\"'" word "${word}")
    string(APPEND command "'${word}' ")
  endforeach()
  add_custom_command(
    TARGET ${target} POST_BUILD
    COMMAND "${FATBUNDLE_EXECUTABLE}" repair "$<TARGET_FILE:${target}>" --compiler "${command}"
            -o "$<TARGET_FILE:${target}>"
    COMMENT "Linking the device code of ${target}"
    VERBATIM)
endfunction()
