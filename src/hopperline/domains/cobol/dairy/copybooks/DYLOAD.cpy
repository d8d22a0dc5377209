      * ONE TANKER LOAD AS WEIGHED IN AT THE CREAMERY.
       01  LOD-REC.
           05  LOD-NO              PIC 9(5).
           05  LOD-HAULIER         PIC X(4).
           05  LOD-DATE            PIC 9(8).
           05  LOD-GROSS-KG        PIC 9(5).
           05  LOD-TARE-KG         PIC 9(5).
           05  LOD-KM              PIC 9(3).
           05  LOD-FARMS           PIC 99.
           05  LOD-ARRIVED         PIC 9(4).
           05  LOD-TIPPED          PIC 9(4).
           05  LOD-VEHICLE         PIC X.
               88  LOD-RIGID       VALUE 'R'.
               88  LOD-ARTIC       VALUE 'A'.
               88  LOD-DRAWBAR     VALUE 'D'.
           05  FILLER              PIC X(9).
