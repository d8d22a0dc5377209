      * PARAMETERS OF THE CHECK DIGIT ROUTINE DYS910.
       01  CHK-PARMS.
           05  CHK-KIND            PIC X.
               88  CHK-MEMBER      VALUE 'M'.
               88  CHK-BANK        VALUE 'B'.
               88  CHK-BOTTLE      VALUE 'S'.
           05  CHK-TEXT            PIC X(14).
           05  CHK-RC              PIC 9.
               88  CHK-OK          VALUE 0.
