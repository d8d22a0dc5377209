FFLAGS := -fcheck=bounds -fno-backtrace -ffree-line-length-none -Jbuild
OBJECTS := $(patsubst src/%.f90,build/%.o,$(sort $(wildcard src/*.f90)))

test: build/run_tests
	build/run_tests

build/run_tests: $(OBJECTS) build/run_tests.o
	gfortran -o $@ $^

build/run_tests.o: tests/run_tests.f90 | $(OBJECTS)
	gfortran $(FFLAGS) -c -o $@ $<

build/%.o: src/%.f90 | build
	gfortran $(FFLAGS) -c -o $@ $<

build:
	mkdir build
