      * A MEMBER'S QUALITY FOR THE MONTH.  WRITTEN BY DYB130.
       01  QLY-REC.
           05  QLY-MEMBER          PIC 9(6).
           05  QLY-FAT             PIC 9V99.
           05  QLY-PROT            PIC 9V99.
           05  QLY-SCC             PIC 9(4).
           05  QLY-BACTO           PIC 9(4).
           05  QLY-TESTS           PIC 99.
           05  QLY-WATER-PCT       PIC 99V9.
           05  QLY-BASIS           PIC X.
               88  QLY-MEASURED    VALUE 'M'.
               88  QLY-ASSUMED     VALUE 'A'.
           05  FILLER              PIC X(14).
