# Long lists of members are deleted, moved and put in, with the right result. The benchmark has their times.
seq -f %05g.o 20000 > all
{
    echo '!<arch>'
    awk '{ printf "%-16s%-12d%-6d%-6d%-8d%-10d`\n", $0 "/", 0, 0, 0, 644, 0 }' all
} > x.a
fatbundle ar -M <<< $'CREATE reversed.a\nADDLIB x.a\nSAVE'
cmp <(fatbundle ar t reversed.a) <(tac all)
sed -n '1~2p' all | tac > odd
fatbundle ar ma 10000.o x.a @odd
cmp <(fatbundle ar t x.a) <(seq -f %05g.o 2 2 10000; tac odd; seq -f %05g.o 10002 2 20000)
fatbundle ar d x.a @odd
cmp <(fatbundle ar t x.a) <(sed -n '2~2p' all)
