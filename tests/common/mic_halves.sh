# The MIC objects, and `members TEXT`, which checks the members of libx.a and libxMIC.a.
cp $T/mic/*.o .
members() { equal "$(ar t libx.a | xargs) / $(ar t libxMIC.a | xargs)" "$1"; }
