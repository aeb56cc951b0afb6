# The commands in the manual's `console` blocks print what is shown there.
for document in $(cd $T/.. && grep -l '^```console$' README.md docs/*.md); do
    follow_manual $document console
done
