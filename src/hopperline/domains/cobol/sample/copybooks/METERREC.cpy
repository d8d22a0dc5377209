      *> Meter reading pair, shared by electricity and water billing.
       01  METER-READING.
           05  MTR-SERIAL          PIC X(10).
           05  MTR-TARIFF          PIC X.
               88  MTR-DOMESTIC    VALUE 'D'.
               88  MTR-BUSINESS    VALUE 'B'.
               88  MTR-LOW-INCOME  VALUE 'L'.
           05  MTR-PREVIOUS        PIC 9(5).
           05  MTR-CURRENT         PIC 9(5).
           05  MTR-DAYS            PIC 9(3).
           05  MTR-DAILY-AVERAGE   PIC 9(3)V9.
           05  MTR-READ-TYPE       PIC X.
               88  MTR-ESTIMATED   VALUE 'E'.
