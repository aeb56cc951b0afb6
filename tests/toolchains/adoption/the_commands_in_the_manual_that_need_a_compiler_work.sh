# The commands in the manual's `console dpcpp` blocks print what is shown there.
export LIBRARY_PATH=$DPCPP/lib LD_LIBRARY_PATH=$DPCPP/lib
for document in README.md docs/{packaging,repairing}.md; do
    follow_manual $document "console dpcpp"
done
