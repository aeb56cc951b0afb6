# `ar u` goes by content where the archive has no dates, and by date where it has.
echo old > x
fatbundle ar cru plain.a x
fatbundle ar cruU dated.a x
echo new > x
touch -d 2001-01-01 x
fatbundle ar cru plain.a x
equal "$(ar p plain.a)" new
fatbundle ar cruU dated.a x
equal "$(ar p dated.a)" old
touch -d '+1 hour' x
fatbundle ar cruU dated.a x
equal "$(ar p dated.a)" new
