      * LABORATORY RESULT.  COUNTS ARE THOUSANDS PER ML.
      * FPD IS FREEZING POINT DEPRESSION, IN MILLIDEGREES.
       01  LAB-REC.
           05  LAB-KEY.
               10  LAB-MEMBER      PIC 9(6).
               10  LAB-DATE        PIC 9(8).
           05  LAB-FAT             PIC 9V99.
           05  LAB-PROT            PIC 9V99.
           05  LAB-SCC             PIC 9(4).
           05  LAB-BACTO           PIC 9(4).
           05  LAB-FPD             PIC 9(3).
           05  LAB-ANTIB           PIC X.
               88  LAB-AB-CLEAR    VALUE 'N'.
               88  LAB-AB-FAIL     VALUE 'P'.
               88  LAB-AB-WARNED   VALUE 'W'.
           05  LAB-KIND            PIC X.
               88  LAB-ROUTINE     VALUE 'R'.
               88  LAB-RETEST      VALUE 'T'.
               88  LAB-SPOILT      VALUE 'X'.
           05  FILLER              PIC X(7).
